/*
 * The tree that the graph draws. A box's children are worked out when it is first wide enough to
 * be seen, so the cost of a view follows the screen more than the profile.
 */
"use strict";

class Box {
	/**
	 * @param {BoxTree} tree
	 * @param {Box | null} parent
	 * @param {number} func
	 * @param {number[]} nodes The profile's nodes that are merged here.
	 * @param {number[]} sources For each, the node whose samples it stands for. In an inverted
	 *     tree, that is the callee at which the path began.
	 * @param {Amounts} amounts
	 */
	constructor(tree, parent, func, nodes, sources, amounts) {
		this.tree = tree;
		this.parent = parent;
		this.func = func;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.nodes = nodes;
		this.sources = sources;
		this.amounts = amounts;
		this.size = 0;
		this.childrenSize = 0;
		/** @type {Box[] | null} */
		this.children = null;
	}

	/** From the root to this box. */
	path() {
		const boxes = [];
		for (let box = /** @type {Box | null} */ (this); box; box = box.parent) boxes.push(box);
		return boxes.reverse();
	}
}

class BoxTree {
	/**
	 * @param {Weights} weights
	 * @param {boolean} isInverted
	 * @param {string} widths Which side of a comparison sizes the boxes, or "both".
	 * @param {number} chosen The function whose calls are merged into the root, or 0 for all.
	 */
	constructor(weights, isInverted, widths, chosen) {
		const { comparison } = weights.profile;
		this.weights = weights;
		this.profile = weights.profile;
		this.isInverted = isInverted;
		/** @type {keyof Sums} */
		this.part = isInverted && !chosen ? "leaf" : "total";
		this.growsUp = isInverted && chosen > 0;
		/** @type {BoxTree | null} The other half of a chosen function's graph, drawn above it. */
		this.callers = chosen && !isInverted ? new BoxTree(weights, true, widths, chosen) : null;
		this.afterFactor = widths === "before" ? 0 : 1;
		this.beforeFactor = comparison && widths !== "after" ? comparison.scale : 0;
		/** @type {(Box | null)[]} By function; all null between calls. */
		this.siblings = this.profile.funcs.map(() => null);

		const nodes = chosen ? weights.outermost((func) => func === chosen) : [0];
		this.root = new Box(this, null, chosen, nodes, nodes, weights.amountsOf(nodes, "total", chosen));
		this.root.size = this.sizeOf(this.root.amounts);
	}

	/** @param {Amounts} amounts */
	sizeOf(amounts) {
		return amounts.after * this.afterFactor + amounts.before * this.beforeFactor;
	}

	/** @param {number} node */
	sizeOfNode(node) {
		const [after, second] = this.weights.channels;
		const size = after[this.part][node] * this.afterFactor;
		return this.beforeFactor ? size + second[this.part][node] * this.beforeFactor : size;
	}

	/**
	 * Visits the nodes that come one step further from the root than a box.
	 * @param {Box} box
	 * @param {(node: number, source: number) => void} visit
	 */
	forEachStep(box, visit) {
		const { count, parent, end } = this.profile.nodes;
		const { channels } = this.weights;
		const first = channels[0][this.part];
		const last = channels[channels.length - 1][this.part];

		if (!this.isInverted) {
			for (const node of box.nodes)
				for (let child = node + 1; child < end[node]; child = end[child])
					if (first[child] || last[child]) visit(child, child);
		} else if (box.func === 0) {
			for (let node = 1; node < count; node++)
				if (first[node] || last[node]) visit(node, node);
		} else {
			for (let i = 0; i < box.nodes.length; i++)
				if (parent[box.nodes[i]]) visit(parent[box.nodes[i]], box.sources[i]);
		}
	}

	/**
	 * The widest comes first.
	 * @param {Box} box
	 */
	childrenOf(box) {
		if (box.children) return box.children;

		const { nodes } = this.profile;
		/** @type {Box[]} */
		const children = [];
		this.forEachStep(box, (node, source) => {
			const func = nodes.func[node];
			const child = this.siblings[func];
			if (child) {
				child.nodes.push(node);
				if (this.isInverted) child.sources.push(source);
			} else {
				const merged = [node];
				const sources = this.isInverted ? [source] : merged;
				children.push(this.siblings[func] = new Box(this, box, func, merged, sources, box.amounts));
			}
		});
		for (const child of children) {
			this.siblings[child.func] = null;
			// In an inverted tree the samples are those of the callee at which the path began.
			const measured = nodes.func[child.sources[0]];
			child.amounts = this.weights.amountsOf(child.sources, this.part, measured);
			child.size = this.sizeOf(child.amounts);
			box.childrenSize += child.size;
		}
		box.children = children.filter((child) => child.size > 0)
			.sort((a, b) => b.size - a.size || a.func - b.func);
		return box.children;
	}

	/**
	 * Returns the box at the end of a path from the root, or the last one on it that exists.
	 * @template Step
	 * @param {Step[]} steps
	 * @param {(func: number) => Step} stepOf
	 */
	follow(steps, stepOf) {
		let box = this.root;
		for (const step of steps) {
			const next = this.childrenOf(box).find((child) => stepOf(child.func) === step);
			if (!next) break;
			box = next;
		}
		return box;
	}

	/**
	 * Returns the box that stands for one of another tree, or its nearest ancestor.
	 * @param {Box} other
	 */
	counterpartOf(other) {
		const half = other.tree.growsUp && this.callers || this;
		const [root, ...steps] = other.path().map(({ func }) => func);
		const isAlike = root === half.root.func && other.tree.isInverted === half.isInverted;
		return isAlike ? half.follow(steps, (func) => func) : this.root;
	}

	/**
	 * The places in the code that are merged in a box, the heaviest first.
	 * @param {Box} box
	 */
	sitesOf(box) {
		const values = this.weights.channels[0][this.part];
		/** @type {Map<number, number>} */
		const amounts = new Map();

		box.nodes.forEach((node, i) => {
			const site = this.profile.nodes.site[node];
			amounts.set(site, (amounts.get(site) || 0) + values[box.sources[i]]);
		});
		return Array.from(amounts, ([site, amount]) => ({ ...this.profile.sites[site], amount }))
			.sort((a, b) => b.amount - a.amount);
	}
}
