/* Reads what payload.c wrote. */
"use strict";

/** As enum box_kind. */
const Kind = {
	TASK: 0, USER: 1, INLINED: 2, KERNEL: 3, JIT: 4, INCOMPLETE: 5, BLOCKED: 6, WAITING: 7, ESTIMATED: 8,
	WAKER: 9, ALLOCATED: 10,
};
/** The length of each unit of time that a count may have. */
const UNIT_MS = new Map(
	Object.entries({ nanoseconds: 1e-6, microseconds: 1e-3, milliseconds: 1, seconds: 1e3 }));
/** @type {Spreads} */
const NO_SPREADS = { self: 0, total: 0 };
/** In a comparison, a sample's tick is its side. */
const BASELINE_TICK = 0;

/**
 * @typedef {{self: number, total: number}} Spreads As struct spread: how a baseline's runs differ.
 * @typedef {object} Func What boxes are merged by.
 * @property {string} name
 * @property {number} kind
 * @property {number} origin As enum code_origin: the lower, the more it is the user's own code.
 * @property {Spreads} spreads
 * @property {boolean} [isOfWaker] It stands over a wait that it ended, and did not take that time.
 * @typedef {object} Site A place in the code.
 * @property {number} func
 * @property {string} name The function's, without the line that --lines adds.
 * @property {string} binary
 * @property {string} file
 * @property {number} line
 * @property {boolean} isEstimate
 * @typedef {{name: string, file: string, firstLine: number, lines: string[], caveat: string}} Source
 * @typedef {{pid: number, process: string, thread: string}} Task
 * @typedef {{startMs: number, endMs: number, lost: number}} Span
 * @typedef {object} Comparison
 * @property {string} text
 * @property {number} scale A baseline count times this is comparable with a new one.
 * @property {number} countsPerSampleBefore
 * @property {number} countsPerSampleAfter
 * @property {number} noiseDeviations
 * @property {number} totalSpread
 */

/**
 * Whether boxes of this kind are functions, and not tasks or marks.
 * @param {number} kind
 */
function isCode(kind) {
	return kind >= Kind.USER && kind <= Kind.JIT;
}

/**
 * What tells apart functions of one name, as the address spells it.
 * @param {Func} func
 */
function kindKeyOf({ kind, isOfWaker }) {
	return Object.keys(Kind)[kind].toLowerCase() + (isOfWaker ? "-waker" : "");
}

class Reader {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.offset = 0;
		this.decoder = new TextDecoder("utf-8", { ignoreBOM: true });
	}

	number() {
		let byte = this.bytes[this.offset++];
		let value = byte & 127;
		for (let factor = 128; byte > 127; factor *= 128) {
			byte = this.bytes[this.offset++];
			value += (byte & 127) * factor;
		}
		return value;
	}

	text() {
		const length = this.number();
		this.offset += length;
		return this.decoder.decode(this.bytes.subarray(this.offset - length, this.offset));
	}

	real() {
		return Number(this.text());
	}

	/** @param {number} count */
	column(count) {
		const values = new Uint32Array(count);
		for (let i = 0; i < count; i++) values[i] = this.number();
		return values;
	}

	/**
	 * Returns a function that reads what put_reference() wrote for one table.
	 * @returns {() => number}
	 */
	references() {
		let rows = 0;
		return () => this.number() || ++rows;
	}

	remainingLines() {
		return this.decoder.decode(this.bytes.subarray(this.offset)).split("\n");
	}
}

/**
 * @param {Reader} reader
 * @param {() => number} readString
 * @param {boolean} hasSpreads
 */
function readSiteColumns(reader, readString, hasSpreads) {
	const count = reader.number();
	const [names, binaries, files] = [0, 0, 0].map(() => new Uint32Array(count).map(readString));
	const [kinds, lines, estimates, origins] = [0, 0, 0, 0].map(() => reader.column(count));
	const spreads = Array.from({ length: hasSpreads ? count : 0 }, () =>
		({ self: reader.real(), total: reader.real() }));
	return { names, binaries, files, kinds, lines, estimates, origins, spreads };
}

/**
 * What follows a file's name: ":12", or ":~12" for an estimate.
 * @param {{line: number, isEstimate: boolean}} place
 */
function formatLine({ line, isEstimate }) {
	return line ? `:${isEstimate ? "~" : ""}${line}` : "";
}

/**
 * As in call_tree.c, a name like "Report.build (app.py)" does not get its file twice.
 * @param {string} name
 * @param {number} kind
 * @param {string} path
 * @param {string} line From formatLine().
 */
function nameWithLine(name, kind, path, line) {
	const file = path.split("/").pop();
	return kind === Kind.JIT && name.endsWith(` (${file})`) ? `${name.slice(0, -1)}${line})`
		: `${name} (${file}${line})`;
}

/**
 * Site 0 and function 0 are the root's.
 * @param {ReturnType<typeof readSiteColumns>} columns
 * @param {string[]} strings
 * @param {boolean} splitsLines
 */
function makeSites(columns, strings, splitsLines) {
	const { names, binaries, files, kinds, lines, estimates, origins, spreads } = columns;
	/** @type {Func[]} */
	const funcs = [{ name: "all", kind: Kind.TASK, origin: Infinity, spreads: NO_SPREADS }];
	/** @type {Site[]} */
	const sites = [{ func: 0, name: "", binary: "", file: "", line: 0, isEstimate: false }];
	/** @type {Map<string | number, number>[]} */
	const known = Object.keys(Kind).map(() => new Map());

	kinds.forEach((kind, i) => {
		const file = strings[files[i]];
		const place = { line: lines[i], isEstimate: estimates[i] > 0 };
		let name = strings[names[i]] || "[unnamed]";
		if (splitsLines && file && lines[i]) name = nameWithLine(name, kind, file, formatLine(place));

		const key = splitsLines ? name : names[i];
		let func = known[kind].get(key);
		if (!func) {
			func = funcs.push({ name, kind, origin: origins[i], spreads: spreads[i] || NO_SPREADS }) - 1;
			known[kind].set(key, func);
		}
		funcs[func].origin = Math.min(funcs[func].origin, origins[i]);
		sites.push({ func, name: strings[names[i]], binary: strings[binaries[i]], file, ...place });
	});
	return { funcs, sites };
}

/**
 * Nodes are numbered depth first from the root, 0. A node's subtree ends just before its `end`.
 * @param {Reader} reader
 */
function readNodes(reader) {
	const count = reader.number() + 1;
	const [parent, end, site, func] = [0, 0, 0, 0].map(() => new Uint32Array(count));

	end.fill(count);
	for (let node = 1; node < count; node++) {
		let above = node - 1;
		for (let steps = reader.number(); steps > 0; steps--) {
			end[above] = node;
			above = parent[above];
		}
		parent[node] = above;
	}

	const ranks = reader.column(count - 1);
	const readSite = reader.references();
	/** @type {(number[] | null)[]} By site. */
	const callees = [null];
	for (let node = 1; node < count; node++) {
		const caller = site[parent[node]];
		const seen = callees[caller] || (callees[caller] = []);
		site[node] = ranks[node - 1] ? seen[ranks[node - 1] - 1] : readSite();
		if (ranks[node - 1] === 0) seen.push(site[node]);
		if (site[node] === callees.length) callees.push(null);
	}
	return { count, parent, end, site, func };
}

/**
 * Gives the frames of wakers sites and functions of their own, so that they add to no other's time.
 * @param {ReturnType<typeof readNodes>} nodes
 * @param {Func[]} funcs
 * @param {Site[]} sites
 */
function setWakersApart({ count, parent, site, func }, funcs, sites) {
	const [twinFuncs, twinSites] = [funcs, sites].map(({ length }) => new Uint32Array(length));

	for (let node = 1; node < count; node++) {
		const caller = funcs[func[parent[node]]];
		if (caller.kind !== Kind.WAKER && !caller.isOfWaker) continue;

		const [ownFunc, ownSite] = [func[node], site[node]];
		func[node] = twinFuncs[ownFunc] || funcs.push({ ...funcs[ownFunc], isOfWaker: true }) - 1;
		site[node] = twinSites[ownSite] || sites.push({ ...sites[ownSite], func: func[node] }) - 1;
		[twinFuncs[ownFunc], twinSites[ownSite]] = [func[node], site[node]];
	}
}

/**
 * As self_time_owners(): a wait or an allocation is charged to the innermost of its frames that is
 * nearest to the user's own code. Returns that node for each such mark, and each node of a waker.
 * @param {ReturnType<typeof readNodes>} nodes
 * @param {Func[]} funcs
 */
function findWaitOwners({ count, parent, func }, funcs) {
	const nearest = new Uint32Array(count);
	/** @type {Map<number, number>} */
	const owners = new Map();

	for (let node = 1; node < count; node++) {
		const { kind, origin, isOfWaker } = funcs[func[node]];
		const above = nearest[parent[node]];
		const isAfterWait = isOfWaker || kind === Kind.WAKER;
		nearest[node] = !isAfterWait && origin <= funcs[func[above]].origin ? node : above;
		if (isAfterWait || [Kind.BLOCKED, Kind.WAITING, Kind.ALLOCATED].includes(kind))
			owners.set(node, nearest[node]);
	}
	return owners;
}

/** @param {Reader} reader */
function readSamples(reader) {
	const count = reader.number();
	const [node, task, tick] = [0, 0, 0].map(() => reader.column(count));
	const amount = new Float64Array(count);

	for (let i = 0; i < count; i++) {
		amount[i] = reader.number();
		task[i]--;
		if (i === 0) continue;
		if (node[i] === 0 && task[i] === task[i - 1]) tick[i] += tick[i - 1];
		node[i] += node[i - 1];
	}
	return { count, node, task, tick, amount };
}

/**
 * @param {Reader} reader
 * @returns {Source}
 */
function readSource(reader) {
	const [name, file, text, caveat] = [0, 0, 0, 0].map(() => reader.text());
	return { name, file, firstLine: reader.number(), lines: text.split("\n").slice(0, -1), caveat };
}

class Profile {
	/** @param {Reader} reader */
	constructor(reader) {
		this.title = reader.text();
		this.summary = reader.text();
		this.unit = reader.text();
		/** The time that one count is, or 0 if the counts are not times. */
		this.countMs = UNIT_MS.get(this.unit) || 0;
		this.amountPerCount = reader.number();
		this.nanosecondsPerAmount = reader.real();
		const splitsLines = reader.number() > 0;
		const groupsTitle = reader.text();
		/** @type {Comparison | null} */
		this.comparison = reader.number() === 0 ? null : {
			text: reader.text(),
			scale: reader.real(),
			countsPerSampleBefore: reader.real(),
			countsPerSampleAfter: reader.real(),
			noiseDeviations: reader.number(),
			totalSpread: reader.real(),
		};

		this.tickMs = reader.number();
		this.originMs = reader.real();
		/** @type {Span[]} */
		this.spans = Array.from({ length: reader.number() }, () =>
			({ startMs: reader.real(), endMs: reader.real(), lost: reader.number() }));
		this.sources = Array.from({ length: reader.number() }, () => readSource(reader));

		this.nodes = readNodes(reader);
		this.samples = readSamples(reader);
		/** By how many bytes each task's live memory changed in each tick. Only a heap has any. */
		this.heapChanges = Array.from({ length: reader.number() }, () =>
			({ task: reader.number() - 1, tick: reader.number(), bytes: reader.number() - reader.number() }));
		const readString = reader.references();
		const siteColumns = readSiteColumns(reader, readString, this.comparison !== null);
		const taskRows = Array.from({ length: reader.number() }, () =>
			[reader.number(), readString(), readString()]);
		const strings = [""].concat(reader.remainingLines());

		const { funcs, sites } = makeSites(siteColumns, strings, splitsLines);
		const funcOfSite = new Uint32Array(sites.length).map((_, i) => sites[i].func);
		const { count, site, func } = this.nodes;
		for (let node = 1; node < count; node++) func[node] = funcOfSite[site[node]];
		this.funcs = funcs;
		this.sites = sites;
		this.kinds = new Set(siteColumns.kinds);
		if (this.kinds.has(Kind.WAKER)) setWakersApart(this.nodes, funcs, sites);
		this.hasWaits = this.kinds.has(Kind.BLOCKED) || this.kinds.has(Kind.WAITING);
		const hasOwners = this.hasWaits || this.kinds.has(Kind.ALLOCATED);
		this.waitOwners = hasOwners ? findWaitOwners(this.nodes, funcs) : null;
		this.isGrouped = groupsTitle !== "";
		this.rootsTitle = groupsTitle || (taskRows.some(([, process]) => process) ? "Processes" : "Roots");
		/** @type {Task[]} */
		this.tasks = taskRows.map(([pid, process, thread]) =>
			({ pid, process: strings[process], thread: strings[thread] }));
		this.taskAmounts = new Float64Array(this.tasks.length);
		this.samples.task.forEach((task, i) => {
			this.taskAmounts[task] += this.samples.amount[i];
		});
	}
}

/** @param {string} base64 */
async function loadProfile(base64) {
	const binary = atob(base64);
	const deflated = new Uint8Array(binary.length);
	for (let i = 0; i < binary.length; i++) deflated[i] = binary.charCodeAt(i);

	// @ts-ignore: TypeScript 4.8 does not know this class.
	const inflater = new DecompressionStream("deflate");
	const stream = /** @type {ReadableStream} */ (new Response(deflated).body).pipeThrough(inflater);
	return new Profile(new Reader(new Uint8Array(await new Response(stream).arrayBuffer())));
}
