/* Reads what payload.c wrote. */
"use strict";

/** As enum box_kind. */
const Kind = {
	TASK: 0, USER: 1, INLINED: 2, KERNEL: 3, JIT: 4, INCOMPLETE: 5, BLOCKED: 6, WAITING: 7, ESTIMATED: 8,
};
/** In a comparison, a sample's tick is its side. */
const BASELINE_TICK = 0;

/**
 * @typedef {{name: string, kind: number}} Func What boxes are merged by.
 * @typedef {{func: number, binary: string, file: string, line: number, isEstimate: boolean}} Site
 * @typedef {{pid: number, process: string, thread: string}} Task
 * @typedef {{startMs: number, endMs: number, lost: number}} Span
 * @typedef {object} Comparison
 * @property {string} text
 * @property {number} scale A baseline count times this is comparable with a new one.
 * @property {number} countsPerSampleBefore
 * @property {number} countsPerSampleAfter
 * @property {number} noiseDeviations
 */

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
 */
function readSiteColumns(reader, readString) {
	const count = reader.number();
	const [names, binaries, files] = [0, 0, 0].map(() => new Uint32Array(count).map(readString));
	const [kinds, lines, estimates] = [0, 0, 0].map(() => reader.column(count));
	return { names, binaries, files, kinds, lines, estimates };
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
function makeSites({ names, binaries, files, kinds, lines, estimates }, strings, splitsLines) {
	/** @type {Func[]} */
	const funcs = [{ name: "all", kind: Kind.TASK }];
	/** @type {Site[]} */
	const sites = [{ func: 0, binary: "", file: "", line: 0, isEstimate: false }];
	/** @type {Map<string | number, number>[]} */
	const known = Object.keys(Kind).map(() => new Map());

	kinds.forEach((kind, i) => {
		const file = strings[files[i]];
		const place = { line: lines[i], isEstimate: estimates[i] > 0 };
		let name = strings[names[i]] || "[unnamed]";
		if (splitsLines && file && lines[i]) name = nameWithLine(name, kind, file, formatLine(place));

		const key = splitsLines ? name : names[i];
		let func = known[kind].get(key);
		if (!func) known[kind].set(key, func = funcs.push({ name, kind }) - 1);
		sites.push({ func, binary: strings[binaries[i]], file, ...place });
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

class Profile {
	/** @param {Reader} reader */
	constructor(reader) {
		this.title = reader.text();
		this.summary = reader.text();
		this.unit = reader.text();
		this.amountPerCount = reader.number();
		this.nanosecondsPerAmount = reader.real();
		const splitsLines = reader.number() > 0;
		/** @type {Comparison | null} */
		this.comparison = reader.number() === 0 ? null : {
			text: reader.text(),
			scale: reader.real(),
			countsPerSampleBefore: reader.real(),
			countsPerSampleAfter: reader.real(),
			noiseDeviations: reader.number(),
		};

		this.tickMs = reader.number();
		this.originMs = reader.real();
		/** @type {Span[]} */
		this.spans = Array.from({ length: reader.number() }, () =>
			({ startMs: reader.real(), endMs: reader.real(), lost: reader.number() }));

		this.nodes = readNodes(reader);
		this.samples = readSamples(reader);
		const readString = reader.references();
		const siteColumns = readSiteColumns(reader, readString);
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
