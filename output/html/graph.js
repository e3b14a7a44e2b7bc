/*
 * The flame graph: its layout, and moving about in it. Only the rows in view are drawn.
 *
 * A chosen function's graph has two halves that share its row: its callers grow upwards, and its
 * callees downwards. A zoom shows only the half that it is in.
 */
"use strict";

const NARROWEST_BOX = 1;
/** How far down the frame a chosen function's row is put, if it has that many callers. */
const CHOSEN_ROW_POSITION = 0.4;

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {boolean} isRest Stands for this box and its later siblings, all too narrow to draw.
 */

/**
 * All the boxes that a placed one stands for.
 * @param {Placed} placed
 */
function boxesOf({ box, isRest }) {
	const siblings = isRest && box.parent ? box.tree.childrenOf(box.parent) : [box];
	return siblings.slice(siblings.indexOf(box));
}

/**
 * @param {Placed} parent
 * @param {number} pixelsPerSize
 * @param {Placed[]} row
 */
function placeChildren(parent, pixelsPerSize, row) {
	let { x } = parent;

	for (const box of parent.box.tree.childrenOf(parent.box)) {
		const width = box.size * pixelsPerSize;
		if (width < NARROWEST_BOX) {
			const rest = parent.x + parent.box.childrenSize * pixelsPerSize - x;
			if (rest >= NARROWEST_BOX) row.push({ box, x, width: rest, isRest: true });
			return;
		}
		row.push({ box, x, width, isRest: false });
		x += width;
	}
}

/**
 * The rows of a tree from its root on, each from left to right.
 * @param {Box} zoomed
 * @param {number} width
 */
function placeRows(zoomed, width) {
	/** @type {Placed[][]} */
	const rows = zoomed.path().map((box) => [{ box, x: 0, width, isRest: false }]);

	for (;;) {
		/** @type {Placed[]} */
		const next = [];
		for (const placed of rows[rows.length - 1])
			if (!placed.isRest) placeChildren(placed, width / zoomed.size, next);
		if (next.length === 0) return rows;
		rows.push(next);
	}
}

class Graph {
	/**
	 * @param {BoxTree} tree
	 * @param {Palette} palette
	 * @param {() => void} onZoom
	 */
	constructor(tree, palette, onZoom) {
		this.tree = tree;
		this.palette = palette;
		this.onZoom = onZoom;
		this.frame = byId("graph");
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("boxes"));
		this.zoomed = tree.root;
		this.current = tree.root;
		/** @type {Matches | null} */
		this.matches = null;
		/** @type {Box[]} The matches that n and N go through. */
		this.tour = [];
		/** @type {Placed[][]} From the top. */
		this.rows = [];
		this.rootRow = 0;
		/** @type {Placed | undefined} */
		this.hovered = undefined;
		this.pendingDraw = 0;

		this.frame.addEventListener("scroll", () => this.draw());
		this.frame.addEventListener("focus", () => this.draw());
		this.frame.addEventListener("blur", () => this.draw());
		this.frame.addEventListener("keydown", (event) => this.onKey(event));
		this.canvas.addEventListener("mousemove", (event) => this.onHover(event));
		this.canvas.addEventListener("mouseleave", () => this.endHover());
		onFirstClick(this.canvas, (event) => {
			const placed = this.placedAt(event);
			if (placed) this.zoomTo(this.targetOf(placed));
		});
		new ResizeObserver(() => this.layOut()).observe(this.frame);
	}

	/** The box that the footer describes, and that its buttons and their keys act on. */
	get described() {
		return this.hovered ? this.targetOf(this.hovered) : this.current;
	}

	/**
	 * @param {BoxTree} tree
	 * @param {Box} zoomed
	 * @param {boolean[] | null} found By function.
	 */
	setTree(tree, zoomed, found) {
		this.tree = tree;
		this.setMatches(found);
		this.zoomTo(zoomed);
	}

	/** @param {boolean[] | null} found By function. */
	setMatches(found) {
		this.matches = found && new Matches(this.tree, found);
		this.tour = [];
		this.draw();
	}

	/** @param {Box} box */
	zoomTo(box) {
		const { frame, tree } = this;

		this.zoomed = this.current = box.parent ? box : tree.root;
		this.onZoom();
		this.layOut();
		if (tree.callers && !box.parent) {
			frame.scrollTop = this.rootRow * ROW_HEIGHT - frame.clientHeight * CHOSEN_ROW_POSITION;
		} else {
			const outwards = box.tree.growsUp ? -1 : 1;
			this.reveal(this.rowOf(box) + 12 * outwards);
			this.reveal(this.rowOf(box) - 2 * outwards);
		}
		this.endHover();
	}

	layOut() {
		const { zoomed, tree } = this;
		const { growsUp } = zoomed.tree;
		const width = this.frame.clientWidth;
		const top = zoomed.parent ? growsUp && zoomed : tree.callers && tree.callers.root;
		const above = top ? placeRows(top, width).slice(1).reverse() : [];
		const root = { box: tree.root, x: 0, width, isRest: false };
		// A wider frame draws more callers above the root, which must stay where it is.
		const scrollTop = this.frame.scrollTop + (above.length - this.rootRow) * ROW_HEIGHT;

		this.rootRow = above.length;
		this.rows = above.concat(growsUp ? [[root]] : placeRows(zoomed, width));
		byId("graph-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
		this.frame.scrollTop = scrollTop;
		this.draw();
	}

	/** @param {Box} box */
	rowOf({ tree, depth }) {
		return this.rootRow + (tree.growsUp ? -depth : depth);
	}

	/** One click can ask for this several times, so it is done once, for the next frame. */
	draw() {
		cancelAnimationFrame(this.pendingDraw);
		this.pendingDraw = requestAnimationFrame(() => this.drawRows());
	}

	drawRows() {
		const { palette } = this;
		const { clientWidth, clientHeight: height, scrollTop } = this.frame;
		const painter = new Painter(prepareCanvas(this.canvas, clientWidth, height), palette, this.matches);
		const first = Math.floor(scrollTop / ROW_HEIGHT);
		const last = Math.floor((scrollTop + height) / ROW_HEIGHT);
		const showsCurrent = this.frame.matches(":focus-visible") || this.current !== this.zoomed;

		this.canvas.style.width = `${clientWidth}px`;
		for (const row of this.rows.slice(first, last + 1)) {
			for (const placed of row) {
				const y = this.rowOf(placed.box) * ROW_HEIGHT - Math.round(scrollTop);
				painter.drawBox(placed, y, placed.box.depth < this.zoomed.depth);
				if (placed === this.hovered || (showsCurrent && placed.box === this.current))
					painter.drawOutline(placed, y);
			}
		}
	}

	/** @param {MouseEvent} event */
	placedAt(event) {
		const row = this.rows[Math.floor((event.offsetY + this.frame.scrollTop) / ROW_HEIGHT)] || [];
		return row.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width);
	}

	/**
	 * Of boxes that are too narrow to draw, the widest that leads to a match, or else the widest.
	 * @param {Placed} placed
	 */
	targetOf(placed) {
		const { matches } = this;
		return matches && boxesOf(placed).find((box) => matches.sizeIn(box) > 0) || placed.box;
	}

	/** @param {MouseEvent} event */
	onHover(event) {
		const placed = this.placedAt(event);
		if (!placed) {
			if (this.hovered) this.endHover();
			return;
		}

		const box = this.targetOf(placed);
		const { heading, places } = describeBox(box, false);
		const widest = box === placed.box ? "The widest" : "The widest that leads to a match";
		if (placed.isRest) heading.unshift(element("em", "", `Boxes too narrow to draw. ${widest}:`));
		showTooltip(event, [...heading, ...places]);
		if (placed === this.hovered) return;
		this.hovered = placed;
		this.canvas.style.cursor = "pointer";
		showDetails(box);
		this.draw();
	}

	endHover() {
		this.hovered = undefined;
		this.canvas.style.cursor = "";
		hideTooltip();
		showDetails(this.current);
		this.draw();
	}

	/** @param {number} row */
	reveal(row) {
		const { frame } = this;
		const lowest = (row + 1) * ROW_HEIGHT - frame.clientHeight;
		frame.scrollTop = Math.min(Math.max(frame.scrollTop, lowest), row * ROW_HEIGHT);
	}

	/** @param {Box | null | undefined} target */
	moveTo(target) {
		if (!target) return;
		const box = target.parent ? target : this.tree.root;

		// The keys reach every box, so one that is not drawn is brought into view.
		const row = this.rows[this.rowOf(box)] || [];
		if (!row.some((placed) => placed.box === box && !placed.isRest)) this.zoomTo(box);
		this.current = box;
		this.reveal(this.rowOf(box));
		this.endHover();
	}

	/** @param {boolean} isUp */
	moveVertically(isUp) {
		const { callers, root } = this.tree;
		const from = isUp && callers && this.current === root ? callers.root : this.current;
		this.moveTo(isUp === from.tree.growsUp ? from.tree.childrenOf(from)[0] : from.parent);
	}

	/** @param {number} step */
	moveSideways(step) {
		const { parent, tree } = this.current;
		const drawn = (this.rows[this.rowOf(this.current)] || []).map((placed) => placed.box);
		const row = drawn.length > 1 || !parent ? drawn : tree.childrenOf(parent);
		this.moveTo(row[row.indexOf(this.current) + step]);
	}

	/** @param {number} step Through the matches, the widest in the zoom first; 0 starts over. */
	moveToMatch(step) {
		if (!this.matches) return;

		const at = step === 0 ? -1 : this.tour.indexOf(this.current);
		if (at < 0) this.tour = this.matches.tour(this.zoomed);
		this.frame.focus();
		this.moveTo(this.tour[at < 0 ? 0 : (at + step + this.tour.length) % this.tour.length]);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		dispatchKey(event, {
			ArrowUp: () => this.moveVertically(true),
			ArrowDown: () => this.moveVertically(false),
			ArrowLeft: () => this.moveSideways(-1),
			ArrowRight: () => this.moveSideways(1),
			Enter: () => this.zoomTo(this.current),
			Backspace: () => this.zoomTo(this.zoomed.parent || this.zoomed),
		});
	}
}
