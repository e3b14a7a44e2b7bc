/* Where in a tree of boxes a search's matches are, whether or not they are wide enough to draw. */
"use strict";

const MOST_MATCHES_TO_VISIT = 200;

class Matches {
	/**
	 * @param {BoxTree} tree
	 * @param {boolean[]} byFunction
	 */
	constructor(tree, byFunction) {
		this.tree = tree;
		this.byFunction = byFunction;
		this.byNode = tree.isInverted ? this.markCallers() : this.sumCallees();
		/** @type {Map<Box, number>} */
		this.known = new Map();
	}

	/** For each node, the size of the samples that have a match in it or in its callees. */
	sumCallees() {
		const { count, parent, func } = this.tree.profile.nodes;
		const sizes = new Float64Array(count);

		for (let node = count - 1; node > 0; node--) {
			if (this.byFunction[func[node]]) sizes[node] = this.tree.sizeOfNode(node);
			sizes[parent[node]] += sizes[node];
		}
		return sizes;
	}

	/** For each node, 1 if it or one of its callers is a match. */
	markCallers() {
		const { count, parent, func } = this.tree.profile.nodes;
		const marks = new Uint8Array(count);

		for (let node = 1; node < count; node++)
			marks[node] = this.byFunction[func[node]] ? 1 : marks[parent[node]];
		return marks;
	}

	/**
	 * How much of a box's size has a match in the box, or further from the root.
	 * @param {Box} box
	 * @returns {number}
	 */
	sizeIn(box) {
		const { tree, byNode } = this;
		let size = this.known.get(box);
		if (size !== undefined) return size;

		if (!tree.isInverted) size = box.nodes.reduce((sum, node) => sum + byNode[node], 0);
		else if (!box.parent) size = this.sizeInAll(tree.childrenOf(box));
		else size = box.nodes.reduce((sum, node, i) =>
			sum + byNode[node] * tree.sizeOfNode(box.sources[i]), 0);
		this.known.set(box, size);
		return size;
	}

	/** @param {Box[]} boxes */
	sizeInAll(boxes) {
		return boxes.reduce((sum, box) => sum + this.sizeIn(box), 0);
	}

	/**
	 * The share of all matched samples that a zoom to this box leaves out.
	 * @param {Box} zoomed
	 */
	shareOutside(zoomed) {
		const all = this.sizeIn(this.tree.root);
		const inside = zoomed.path().some(({ func }) => this.byFunction[func]) ? zoomed.size
			: this.sizeIn(zoomed);
		// A scaled baseline makes sizes fractions, whose sums differ in their last digits.
		return all - inside > all * 1e-9 ? 1 - inside / all : 0;
	}

	/**
	 * The widest matching boxes from `start` on. No match under a box is wider than sizeIn() of it,
	 * so taking the box with the most first finds them in order, and opens few others.
	 * @param {Box} start
	 */
	widestFrom(start) {
		const found = [];
		/** Ordered by sizeIn(), with the largest last. */
		const open = [start];

		for (let box = open.pop(); box && found.length < MOST_MATCHES_TO_VISIT; box = open.pop()) {
			if (this.byFunction[box.func]) found.push(box);
			for (const child of this.tree.childrenOf(box).filter((each) => this.sizeIn(each) > 0)) {
				const size = this.sizeIn(child);
				open.splice(firstPlace(open, (other) => this.sizeIn(other) > size), 0, child);
			}
		}
		return found;
	}

	/**
	 * The order in which to visit the matches: those in the zoom, and then the others.
	 * @param {Box} zoomed
	 */
	tour(zoomed) {
		const others = zoomed.parent ? this.widestFrom(this.tree.root) : [];
		return Array.from(new Set([...this.widestFrom(zoomed), ...others]));
	}
}

/**
 * A binary search, in items of which all from some place on pass the test.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} passes
 */
function firstPlace(items, passes) {
	let [low, high] = [0, items.length];
	while (low < high) {
		const middle = (low + high) >> 1;
		if (passes(items[middle])) high = middle;
		else low = middle + 1;
	}
	return low;
}
