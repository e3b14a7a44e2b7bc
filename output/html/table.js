/* The table of functions. */
"use strict";

const ROWS_AT_A_TIME = 100;

/**
 * @typedef {{func: number, self: Amounts, total: Amounts}} Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} hint
 * @property {(a: Row, b: Row) => number} compare For the order that a first click gives.
 * @property {(row: Row, whole: Amounts) => HTMLElement} cell
 */

/**
 * @param {Profile} profile
 * @param {keyof Sums} part
 * @param {string} title
 * @param {string} hint
 * @returns {Column}
 */
function amountColumn(profile, part, title, hint) {
	const { comparison } = profile;
	if (!comparison) return {
		title,
		hint,
		compare: (a, b) => b[part].after - a[part].after,
		cell(row, whole) {
			const { after } = row[part];
			if (after === 0) return element("td", "faint", "–");

			const cell = element("td", "bar", formatShare(after, whole.after));
			cell.style.setProperty("--share", `${2 * Math.round(50 * after / whole.after)}%`);
			cell.title = formatAmount(profile, after);
			return cell;
		},
	};

	const sizeOf = (/** @type {Row} */ row) => Math.abs(changeOf(comparison, row[part]).size);
	return {
		title: `Δ ${title}`,
		hint: `${hint}: the change in ${profile.unit}; in brackets if within noise`,
		compare: (a, b) => sizeOf(b) - sizeOf(a),
		cell(row) {
			const { size, isNoise } = changeOf(comparison, row[part]);
			const text = formatSigned(size);
			const cell = isNoise ? element("td", "faint", size ? `(${text})` : "–")
				: element("td", size > 0 ? "grew" : "shrank", text);
			cell.title = formatChange(profile, comparison, row[part]);
			return cell;
		},
	};
}

class FunctionTable {
	/**
	 * @param {Profile} profile
	 * @param {Palette} palette
	 * @param {() => void} onMark
	 */
	constructor(profile, palette, onMark) {
		this.profile = profile;
		this.palette = palette;
		this.onMark = onMark;
		/** @type {Column[]} */
		this.columns = [
			this.nameColumn(),
			amountColumn(profile, "self", "Self", "In the function itself"),
			amountColumn(profile, "total", "Total", "In the function and all that it calls"),
		];
		this.sorted = this.columns[1];
		this.isReversed = false;
		/** @type {Row[]} */
		this.rows = [];
		this.whole = new Amounts();
		/** @type {boolean[] | null} By function: those to list. */
		this.matches = null;
		/** The function whose row was chosen, or 0. */
		this.marked = 0;
		this.limit = ROWS_AT_A_TIME;

		this.headings = this.columns.map((column) => {
			const button = element("button", "", column.title);
			button.title = column.hint;
			button.addEventListener("click", () => {
				this.isReversed = column === this.sorted && !this.isReversed;
				this.sorted = column;
				this.sort();
			});
			return element("th", "", button);
		});
		byId("columns").append(...this.headings);
		byId("more-rows").addEventListener("click", () => {
			this.limit *= 4;
			this.draw();
		});
	}

	/** @returns {Column} */
	nameColumn() {
		const { funcs } = this.profile;
		const collator = new Intl.Collator("en");
		return {
			title: "Function",
			hint: "Click a row to mark its boxes",
			compare: (a, b) => collator.compare(funcs[a.func].name, funcs[b.func].name),
			cell: (row) => {
				const { name, kind } = funcs[row.func];
				const mark = this.profile.comparison ? "" : swatch(this.palette.ofKind(kind));
				const cell = element("td", "", mark, name);
				cell.title = `${name} (${KIND_NAMES[kind]})`;
				return cell;
			},
		};
	}

	/** @param {Weights} weights */
	setWeights(weights) {
		this.whole = weights.whole;
		this.rows = weights.byFunction().filter(({ func, self }) =>
			![Kind.TASK, Kind.ESTIMATED].includes(this.profile.funcs[func].kind) ||
			self.after + self.before > 0);
		this.sort();
	}

	sort() {
		const [names, , totals] = this.columns;
		const sign = this.isReversed ? -1 : 1;
		const order = (this.sorted === names) === this.isReversed ? "descending" : "ascending";

		this.rows.sort((a, b) =>
			sign * this.sorted.compare(a, b) || totals.compare(a, b) || a.func - b.func);
		for (const heading of this.headings) heading.removeAttribute("aria-sort");
		this.headings[this.columns.indexOf(this.sorted)].setAttribute("aria-sort", order);
		this.limit = ROWS_AT_A_TIME;
		this.draw();
	}

	draw() {
		const { matches } = this;
		const listed = matches ? this.rows.filter((row) => matches[row.func]) : this.rows;
		const lines = document.createDocumentFragment();

		listed.slice(0, this.limit).forEach((row, i) => lines.append(this.makeLine(row, i === 0)));
		byId("rows").replaceChildren(lines);
		byId("more-rows").hidden = listed.length <= this.limit;
		byId("more-rows").textContent = `Show more of ${WHOLE_NUMBERS.format(listed.length)}`;
	}

	/**
	 * @param {Row} row
	 * @param {boolean} isTabStop
	 */
	makeLine(row, isTabStop) {
		const line = element("tr", "", ...this.columns.map((column) => column.cell(row, this.whole)));
		const focus = (/** @type {Element | null} */ other) => {
			if (other instanceof HTMLElement) other.focus();
		};
		const toggle = () => {
			const wasMarked = this.marked === row.func;
			this.unmark();
			if (!wasMarked) {
				this.marked = row.func;
				line.setAttribute("aria-current", "true");
			}
			this.onMark();
		};

		line.tabIndex = isTabStop ? 0 : -1;
		if (this.marked === row.func) line.setAttribute("aria-current", "true");
		line.addEventListener("click", toggle);
		line.addEventListener("keydown", (event) => dispatchKey(event, {
			ArrowUp: () => focus(line.previousElementSibling),
			ArrowDown: () => focus(line.nextElementSibling),
			Enter: toggle,
		}));
		return line;
	}

	unmark() {
		this.marked = 0;
		for (const line of byId("rows").children) line.removeAttribute("aria-current");
	}
}
