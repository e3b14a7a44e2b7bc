/* The pane for the chosen function: its figures, its direct callers and callees, and its lines. */
"use strict";

const NEIGHBOURS_AT_FIRST = 50;
/** Beside lines, the callees are under the callers, which must not push them out of sight. */
const NEIGHBOURS_BESIDE_LINES = 4;
const NEIGHBOUR_NAME_WIDTH = 160;

class Inspector {
	/**
	 * @param {Weights} weights
	 * @param {Palette} palette
	 * @param {(func: number) => void} onPick
	 */
	constructor(weights, palette, onPick) {
		this.weights = weights;
		this.palette = palette;
		this.onPick = onPick;
		this.pane = byId("inspector");
		this.func = 0;
	}

	/**
	 * @param {Weights} weights
	 * @param {number} func 0 closes the pane.
	 */
	show(weights, func) {
		const isAnother = func !== this.func;

		this.weights = weights;
		this.func = func;
		this.pane.hidden = !func;
		this.draw();
		if (func && isAnother) this.scrollToStart();
	}

	draw() {
		const { weights, func } = this;
		if (!func) return;

		const { profile, whole } = weights;
		const { self, total } = weights.ofFunction(func);
		const source = describeSource(weights, func);
		const hasLines = source.some((part) => part instanceof HTMLTableElement);
		const limit = hasLines ? NEIGHBOURS_BESIDE_LINES : NEIGHBOURS_AT_FIRST;

		byId("chosen").textContent = byId("chosen").title = profile.funcs[func].name;
		byId("chosen-figures").replaceChildren(
			element("span", "", `total ${formatPart(profile, total, whole)}`),
			self.isEmpty ? "" : element("span", "", formatSelf(profile, self, whole)));
		byId("neighbours").replaceChildren(this.makeList("Called by", weights.callersOf(func), limit),
			this.makeList("Calls", weights.calleesOf(func), limit));
		byId("twin").replaceChildren(...this.offerTwin());
		byId("source").replaceChildren(...source);
		byId("source").hidden = source.length === 0;
		this.pane.classList.toggle("has-lines", hasLines);
	}

	/** A function's inlined calls have a row of their own, so each of the two leads to the other. */
	offerTwin() {
		const { funcs } = this.weights.profile;
		const { name, kind } = funcs[this.func];
		const isInlined = kind === Kind.INLINED;
		const twin = funcs.findIndex((other) =>
			other.name === name && other.kind === (isInlined ? Kind.USER : Kind.INLINED));

		if (twin < 0 || !(isInlined || kind === Kind.USER) || this.weights.ofFunction(twin).total.isEmpty)
			return [];
		return [button(isInlined ? "Also not inlined" : "Also inlined", () => this.onPick(twin))];
	}

	scrollToStart() {
		const frame = byId("source");
		const line = frame.querySelector(".heaviest");
		const top = line ? line.getBoundingClientRect().bottom - frame.getBoundingClientRect().top : 0;
		const offset = top + frame.scrollTop;

		// The function's first line stays in view unless that hides its heaviest.
		frame.scrollTop = offset > frame.clientHeight ? offset - frame.clientHeight * 0.7 : 0;
		byId("neighbours").scrollTop = 0;
	}

	/**
	 * @param {string} title
	 * @param {Row[]} rows
	 * @param {number} limit How many are shown at first.
	 */
	makeList(title, rows, limit) {
		const { weights, palette } = this;
		const columns = totalColumns(weights.profile).slice(0, 2);
		const makeLine = (/** @type {Row} */ row) => pickableLine([
			nameCell(palette, row, NEIGHBOUR_NAME_WIDTH),
			...columns.map((column) => column.cell(row, weights.whole)),
		], row === rows[0], () => {
			this.onPick(row.func);
			// The row is gone now, and the keyboard would otherwise start again from the top.
			this.pane.focus({ preventScroll: true });
		});

		rows.sort((a, b) => columns[0].compare(a, b) || a.func - b.func);
		const body = element("tbody", "", ...rows.slice(0, limit).map(makeLine));
		const more = button(`Show all ${WHOLE_NUMBERS.format(rows.length)}`, () => {
			for (const row of rows.slice(limit)) body.append(makeLine(row));
			more.remove();
		});
		const headings = element("tr", "", element("th", "name", title),
			...columns.map((column) => element("th", "", column.title)));
		const list = element("div", "", element("table", "", element("thead", "", headings), body),
			rows.length > limit ? more : "");

		list.hidden = rows.length === 0;
		return list;
	}
}
