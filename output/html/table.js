/* The table of functions, with a tab for the roots: the processes, or the groups of --group-by. */
"use strict";

const ROWS_AT_A_TIME = 100;
/** The part of the table's width in which a command's label must fit. */
const NAME_SHARE = 0.5;
const NAME_COLUMN = { key: "name", title: "Name", hint: "Click a row for its callers, callees and lines" };

/**
 * @typedef {object} Listing What one tab shows. It is first sorted by its first column of figures.
 * @property {string} key Its name in the address.
 * @property {string} title
 * @property {Figures[]} columns
 * @property {(weights: Weights) => Row[]} rowsOf
 */

/**
 * The first is the one to open with.
 * @param {Profile} profile
 * @returns {Listing[]}
 */
function listingsOf(profile) {
	const { comparison, funcs, nodes } = profile;
	const rowsOf = (/** @type {Weights} */ weights) => weights.byFunction().filter(({ func, self }) =>
		!funcs[func].isOfWaker &&
		(![Kind.TASK, Kind.ESTIMATED, Kind.ALLOCATED].includes(funcs[func].kind) || !self.isEmpty));
	const functions = comparison ? [
		{ key: "self", title: "Self", columns: comparisonColumns(profile, comparison, "self"), rowsOf },
		{ key: "total", title: "With callees", columns: totalColumns(profile), rowsOf },
	] : [{
		key: "functions",
		title: "Functions",
		columns: [shareColumn(profile, "self"), shareColumn(profile, "total")],
		rowsOf,
	}];
	const roots = {
		key: "roots",
		title: profile.rootsTitle,
		columns: totalColumns(profile),
		rowsOf: (/** @type {Weights} */ weights) => weights.calleesOf(0),
	};

	if (profile.kinds.has(Kind.WAKER)) functions.push({
		key: "wakers",
		title: "Wakers",
		columns: totalColumns(profile),
		rowsOf: (weights) => weights.byFunction().filter(({ func }) =>
			funcs[func].isOfWaker ? funcs[func].kind !== Kind.KERNEL : funcs[func].kind === Kind.WAKER),
	});
	if (profile.isGrouped) return [roots, ...functions];
	return nodes.end[1] < nodes.count ? [...functions, roots] : functions;
}

/**
 * @param {Palette} palette
 * @param {Row} row
 * @param {number} width For a command. Other names are cut by the style sheet.
 */
function nameCell(palette, { func, total }, width) {
	const { profile, labels, ruler } = palette;
	const { name, kind } = profile.funcs[func];
	const process = labels.processes.has(func) ? ` ${labels.processes.get(func)}` : "";
	const label = labels.commands.has(func) ? labels.fit(ruler, func, width) : name + process;
	const colour = profile.comparison ? "" : swatch(palette.ofFunction(func, total));
	const cell = element("td", "name", colour, label);

	cell.title = `${name} (${KIND_NAMES[kind]})`;
	return cell;
}

/**
 * A row that a click or Enter picks, and that the arrow keys reach from its neighbours.
 * @param {HTMLElement[]} cells
 * @param {boolean} isTabStop
 * @param {() => void} pick
 */
function pickableLine(cells, isTabStop, pick) {
	const line = element("tr", "pickable", ...cells);
	const focus = (/** @type {Element | null} */ other) => {
		if (other instanceof HTMLElement) other.focus();
	};

	line.tabIndex = isTabStop ? 0 : -1;
	onFirstClick(line, pick);
	line.addEventListener("keydown", (event) => dispatchKey(event, {
		ArrowUp: () => focus(line.previousElementSibling),
		ArrowDown: () => focus(line.nextElementSibling),
		Enter: pick,
	}));
	return line;
}

class FunctionTable {
	/**
	 * @param {Weights} weights
	 * @param {Palette} palette
	 * @param {(func: number) => void} onPick
	 */
	constructor(weights, palette, onPick) {
		this.weights = weights;
		this.palette = palette;
		this.onPick = onPick;
		this.panel = byId("functions");
		this.listings = listingsOf(weights.profile);
		this.listing = this.listings[0];
		/** @type {Figures | null} Null for the names. */
		this.sorted = this.listing.columns[0];
		this.isReversed = false;
		/** @type {Row[]} */
		this.rows = [];
		/** @type {boolean[] | null} By function: those to list. */
		this.matches = null;
		/** The chosen function, or 0. */
		this.marked = 0;
		/** @type {Map<number, HTMLElement>} By function. */
		this.lines = new Map();
		this.limit = ROWS_AT_A_TIME;

		this.tabs = this.listings.map((listing) => button(listing.title, () => this.switchTo(listing)));
		byId("listings").append(...this.tabs);
		byId("listings").hidden = this.tabs.length < 2;
		byId("more-rows").addEventListener("click", () => {
			this.limit *= 4;
			this.draw();
		});
	}

	view() {
		const { listing, sorted, isReversed } = this;
		const tab = listing === this.listings[0] ? "" : listing.key;
		const column = sorted === listing.columns[0] && !isReversed ? "" : (sorted || NAME_COLUMN).key;
		return this.panel.hidden ? { table: "none" } : { table: tab, sort: (isReversed ? "-" : "") + column };
	}

	/**
	 * Takes effect with the next setWeights().
	 * @param {View} view
	 */
	restore({ table, sort }) {
		this.setShown(table !== "none");
		this.open(this.listings.find(({ key }) => key === table) || this.listings[0], sort);
	}

	/** @param {boolean} isShown */
	setShown(isShown) {
		this.panel.hidden = !isShown;
		byId("show-table").setAttribute("aria-pressed", String(isShown));
		this.draw();
	}

	/**
	 * @param {Listing} listing
	 * @param {string} sort As in the address.
	 */
	open(listing, sort) {
		const { columns } = listing;
		const key = sort.replace(/^-/, "");

		this.listing = listing;
		this.sorted = key === NAME_COLUMN.key ? null : columns.find((each) => each.key === key) || columns[0];
		this.isReversed = sort === `-${(this.sorted || NAME_COLUMN).key}`;
		this.tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", String(this.listings[i] === listing)));
		byId("columns").replaceChildren(...[null, ...columns].map((column) => this.makeHeading(column)));
	}

	/** @param {Listing} listing */
	switchTo(listing) {
		this.open(listing, "");
		this.setWeights(this.weights);
	}

	/** @param {Figures | null} column */
	makeHeading(column) {
		const { title, hint } = column || NAME_COLUMN;
		const control = button(title, () => {
			this.isReversed = column === this.sorted && !this.isReversed;
			this.sorted = column;
			this.sort();
		});

		control.title = hint;
		return element("th", column ? "" : "name", control);
	}

	/** @param {Weights} weights */
	setWeights(weights) {
		this.weights = weights;
		this.rows = this.listing.rowsOf(weights);
		this.sort();
	}

	/** @param {boolean[] | null} matches */
	setMatches(matches) {
		const isLeftEmpty = matches && !this.rows.some(({ func }) => matches[func]);
		const functions = this.listings.find(({ key }) => key !== "roots");

		this.matches = matches;
		// A search that finds no root is one for a function.
		if (isLeftEmpty && functions && this.listing.key === "roots") this.switchTo(functions);
		else this.drawFromTop();
	}

	sort() {
		const { sorted, isReversed } = this;
		const { funcs } = this.weights.profile;
		const collator = new Intl.Collator("en");
		/** @type {(a: Row, b: Row) => number} */
		const compare = sorted ? sorted.compare
			: (a, b) => collator.compare(funcs[a.func].name, funcs[b.func].name);
		const headings = byId("columns").children;

		this.rows.sort((a, b) =>
			(isReversed ? -1 : 1) * compare(a, b) || b.total.after - a.total.after || a.func - b.func);
		for (const heading of headings) heading.removeAttribute("aria-sort");
		headings[sorted ? this.listing.columns.indexOf(sorted) + 1 : 0]
			.setAttribute("aria-sort", !sorted === isReversed ? "descending" : "ascending");
		this.drawFromTop();
	}

	drawFromTop() {
		this.limit = ROWS_AT_A_TIME;
		this.draw();
		byId("table-frame").scrollTop = 0;
	}

	draw() {
		const { matches, palette } = this;
		const listed = matches ? this.rows.filter((row) => matches[row.func]) : this.rows;
		const nameWidth = this.panel.clientWidth * NAME_SHARE;
		const lines = document.createDocumentFragment();

		this.lines.clear();
		for (const row of listed.slice(0, this.limit)) {
			const figures = this.listing.columns.map((column) => column.cell(row, this.weights.whole));
			const line = pickableLine([nameCell(palette, row, nameWidth), ...figures],
				row === listed[0], () => this.onPick(row.func));
			this.lines.set(row.func, line);
			lines.append(line);
		}
		byId("rows").replaceChildren(lines);
		byId("more-rows").hidden = listed.length <= this.limit;
		byId("more-rows").textContent = `Show more of ${WHOLE_NUMBERS.format(listed.length)}`;
		this.mark(this.marked);
	}

	/** @param {number} marked A function, or 0 for none. */
	mark(marked) {
		this.marked = marked;
		for (const [func, line] of this.lines) {
			if (func === marked) line.setAttribute("aria-current", "true");
			else line.removeAttribute("aria-current");
		}
	}
}
