/* Adds up the samples that pass the filters: by node, by function, and for a search. */
"use strict";

/**
 * @typedef {{first: number, end: number}} TickRange
 * @typedef {"after" | "before" | "blocked" | "waiting"} Channel
 * @typedef {object} Sums By node.
 * @property {Float64Array} leaf The samples whose stacks end there.
 * @property {Float64Array} self The same, but with each wait moved to the node that it is charged to.
 * @property {Float64Array} total
 */

/** Without a comparison, everything is in `after`. The two waits are parts of it. */
class Amounts {
	constructor() {
		this.after = 0;
		this.before = 0;
		this.blocked = 0;
		this.waiting = 0;
		/** How much `before` differs between the baseline's runs, as a share of it. */
		this.spread = 0;
	}

	get isEmpty() {
		return this.after + this.before === 0;
	}

	get isMostlyWaits() {
		return 2 * (this.blocked + this.waiting) > this.after;
	}
}

/**
 * Sorts the heaviest first.
 * @param {Parts} a
 * @param {Parts} b
 */
function byTotal(a, b) {
	return b.total.after - a.total.after;
}

/**
 * @param {Profile} profile
 * @param {number} sample
 * @param {Channel} channel
 */
function isInChannel(profile, sample, channel) {
	if (profile.comparison)
		return (profile.samples.tick[sample] === BASELINE_TICK) === (channel === "before");
	if (channel === "after") return true;

	const leaf = profile.funcs[profile.nodes.func[profile.samples.node[sample]]];
	if (leaf.kind === Kind.WAKER || leaf.isOfWaker) return channel === "blocked";
	return leaf.kind === (channel === "blocked" ? Kind.BLOCKED : Kind.WAITING);
}

class Weights {
	/**
	 * @param {Profile} profile
	 * @param {boolean[]} shownTasks
	 * @param {TickRange | null} span
	 */
	constructor(profile, shownTasks, span) {
		/** @type {Channel[]} */
		const names = ["after"];
		if (profile.comparison) names.push("before");
		else if (profile.hasWaits) names.push("blocked", "waiting");

		this.profile = profile;
		this.channels = names.map((name) => ({ name, ...this.sumNodes(name, shownTasks, span) }));
		this.whole = this.amountsOf([0], "total");
	}

	/**
	 * @param {Channel} channel
	 * @param {boolean[]} shownTasks
	 * @param {TickRange | null} span
	 * @returns {Sums}
	 */
	sumNodes(channel, shownTasks, span) {
		const { nodes, samples, waitOwners } = this.profile;
		const leaf = new Float64Array(nodes.count);

		for (let i = 0; i < samples.count; i++) {
			if (span && (samples.tick[i] < span.first || samples.tick[i] >= span.end)) continue;
			if (shownTasks[samples.task[i]] && isInChannel(this.profile, i, channel))
				leaf[samples.node[i]] += samples.amount[i];
		}

		const total = leaf.slice();
		for (let node = nodes.count - 1; node > 0; node--) total[nodes.parent[node]] += total[node];

		const self = waitOwners ? leaf.slice() : leaf;
		for (const [wait, owner] of waitOwners || []) {
			self[wait] -= leaf[wait];
			self[owner] += leaf[wait];
		}
		return { leaf, self, total };
	}

	/**
	 * @param {number[]} nodes
	 * @param {keyof Sums} part
	 * @param {number} func Whose spread applies. With 0 it is that of the whole profile.
	 */
	amountsOf(nodes, part, func = 0) {
		const { comparison, funcs } = this.profile;
		const amounts = new Amounts();

		if (func) amounts.spread = funcs[func].spreads[part === "total" ? "total" : "self"];
		else if (comparison) amounts.spread = comparison.totalSpread;
		for (const channel of this.channels) {
			const values = channel[part];
			let sum = 0;
			for (let i = 0; i < nodes.length; i++) sum += values[nodes[i]];
			amounts[channel.name] = sum;
		}
		return amounts;
	}

	/** A recursive function's total counts each sample once. */
	byFunction() {
		const { nodes, funcs } = this.profile;
		const rows = funcs.map((_, func) =>
			({ func, self: this.amountsOf([], "self", func), total: this.amountsOf([], "total", func) }));

		for (const channel of this.channels) {
			const [self, total] = [0, 0].map(() => new Float64Array(funcs.length));
			const countedUntil = new Uint32Array(funcs.length);
			for (let node = 1; node < nodes.count; node++) {
				const func = nodes.func[node];
				self[func] += channel.self[node];
				if (node < countedUntil[func]) continue;
				total[func] += channel.total[node];
				countedUntil[func] = nodes.end[node];
			}
			for (const row of rows) {
				row.self[channel.name] = self[row.func];
				row.total[channel.name] = total[row.func];
			}
		}
		return rows.filter((row) => !row.total.isEmpty);
	}

	/**
	 * Adds up the nodes that have the same key. A sample counts once in a key's total, even if
	 * recursion takes it through several of those nodes.
	 * @template Key
	 * @param {(node: number) => Key | undefined} keyOf
	 * @param {(key: Key) => number} funcOf
	 */
	sumBy(keyOf, funcOf) {
		const { count, end } = this.profile.nodes;
		/** @type {Map<Key, {all: number[], outermost: number[], countedUntil: number}>} */
		const groups = new Map();
		/** @type {Map<Key, Parts>} */
		const sums = new Map();

		for (let node = 1; node < count; node++) {
			const key = keyOf(node);
			if (key === undefined) continue;

			const group = groups.get(key) || { all: [], outermost: [], countedUntil: 0 };
			groups.set(key, group);
			group.all.push(node);
			if (node < group.countedUntil) continue;
			group.outermost.push(node);
			group.countedUntil = end[node];
		}
		for (const [key, { all, outermost }] of groups) {
			const total = this.amountsOf(outermost, "total", funcOf(key));
			if (!total.isEmpty) sums.set(key, { self: this.amountsOf(all, "self", funcOf(key)), total });
		}
		return sums;
	}

	/**
	 * @param {(node: number) => number | undefined} funcOf
	 * @returns {Row[]}
	 */
	rowsBy(funcOf) {
		return Array.from(this.sumBy(funcOf, (func) => func), ([func, parts]) => ({ func, ...parts }));
	}

	/**
	 * @param {number} chosen
	 * @returns {Parts}
	 */
	ofFunction(chosen) {
		const { func } = this.profile.nodes;
		const [row] = this.rowsBy((node) => func[node] === chosen ? chosen : undefined);
		return row || { self: new Amounts(), total: new Amounts() };
	}

	/**
	 * Each direct caller, with what the callee takes when called from there.
	 * @param {number} callee
	 */
	callersOf(callee) {
		const { func, parent } = this.profile.nodes;
		return this.rowsBy((node) => func[node] === callee && parent[node] ? func[parent[node]] : undefined);
	}

	/** @param {number} caller */
	calleesOf(caller) {
		const { func, parent } = this.profile.nodes;
		return this.rowsBy((node) => func[parent[node]] === caller ? func[node] : undefined);
	}

	/**
	 * The nodes of the matching functions that are under no other such node.
	 * @param {(func: number) => boolean} isMatch
	 */
	outermost(isMatch) {
		const { count, func, end } = this.profile.nodes;
		const found = [];

		for (let node = 1; node < count; node++) {
			if (!isMatch(func[node])) continue;
			found.push(node);
			node = end[node] - 1;
		}
		return found;
	}

	/**
	 * The samples with a matching function anywhere in their stack.
	 * @param {boolean[]} matches By function.
	 */
	matching(matches) {
		const first = matches.indexOf(true);
		const only = first === matches.lastIndexOf(true) ? Math.max(first, 0) : 0;
		return this.amountsOf(this.outermost((func) => matches[func]), "total", only);
	}
}

/**
 * As comparison_change() and comparison_noise().
 * @param {Comparison} comparison
 * @param {Amounts} amounts
 */
function changeOf(comparison, { before, after, spread }) {
	const { scale, countsPerSampleBefore, countsPerSampleAfter, noiseDeviations } = comparison;
	const size = after - scale * before;
	const variance = after * countsPerSampleAfter + before * countsPerSampleBefore * scale * scale;
	const deviation = Math.max(Math.sqrt(variance), spread * scale * before);
	return { size, isNoise: Math.abs(size) <= noiseDeviations * deviation };
}
