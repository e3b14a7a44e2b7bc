/* The columns of figures that the tables have: what they show, and how they sort. */
"use strict";

/**
 * @typedef {{self: Amounts, total: Amounts}} Parts
 * @typedef {Parts & {func: number}} Row
 * @typedef {object} Figures A column.
 * @property {string} key Its name in the address.
 * @property {string} title
 * @property {string} hint
 * @property {(a: Parts, b: Parts) => number} compare For the order that a first click gives.
 * @property {(row: Parts, whole: Amounts) => HTMLElement} cell
 */

const PART_TITLES = { self: "Self", total: "Total" };
const PART_HINTS = {
	self: "In the function itself. A wait is charged to the last function of your own code",
	total: "In the function and all that it calls",
};

/**
 * @param {Profile} profile
 * @param {keyof Parts} part
 * @returns {Figures}
 */
function shareColumn(profile, part) {
	return {
		key: part,
		title: PART_TITLES[part],
		hint: PART_HINTS[part],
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
}

/**
 * @param {Profile} profile
 * @param {keyof Parts} part
 * @param {{key: string, title: string, hint: string}} heading
 * @param {(amounts: Amounts) => number} amountOf
 * @returns {Figures}
 */
function amountColumn(profile, part, heading, amountOf) {
	return {
		...heading,
		compare: (a, b) => amountOf(b[part]) - amountOf(a[part]),
		cell: (row) => element("td", "", formatCount(profile, amountOf(row[part]))),
	};
}

/**
 * Changes that are beyond noise come first, however small, as in change_table.c.
 * @param {Profile} profile
 * @param {Comparison} comparison
 * @param {keyof Parts} part
 * @param {{key: string, title: string, hint: string}} heading
 * @param {(amounts: Amounts) => number} sizeOf
 * @param {(amounts: Amounts) => string} textOf
 * @returns {Figures}
 */
function changeColumn(profile, comparison, part, heading, sizeOf, textOf) {
	const noiseRank = (/** @type {Parts} */ row) => Number(changeOf(comparison, row[part]).isNoise);
	return {
		...heading,
		compare: (a, b) => noiseRank(a) - noiseRank(b) || sizeOf(b[part]) - sizeOf(a[part]),
		cell(row) {
			const { size, isNoise } = changeOf(comparison, row[part]);
			const text = textOf(row[part]);
			const cell = isNoise ? element("td", "faint", size ? `(${text})` : "–")
				: element("td", size > 0 ? "grew" : "shrank", text);
			cell.title = formatChange(profile, comparison, row[part]);
			return cell;
		},
	};
}

/**
 * @param {Profile} profile
 * @param {Comparison} comparison
 * @param {keyof Parts} part
 */
function comparisonColumns(profile, comparison, part) {
	const { scale } = comparison;
	const change = (/** @type {Amounts} */ amounts) => changeOf(comparison, amounts).size;
	const noise = "Brackets mark noise";
	return [
		changeColumn(profile, comparison, part,
			{ key: "change", title: "Change", hint: `${PART_HINTS[part]}. ${noise}` },
			(amounts) => Math.abs(change(amounts)),
			(amounts) => formatSignedCount(profile, change(amounts))),
		changeColumn(profile, comparison, part,
			{ key: "growth", title: "%", hint: `The change as a share of the baseline's. ${noise}` },
			({ before, after }) => before ? after / before : Number.MAX_VALUE,
			(amounts) => formatGrowth(comparison, amounts)),
		amountColumn(profile, part,
			{ key: "before", title: "Before", hint: `In the baseline${scale === 1 ? "" : ", scaled"}` },
			({ before }) => before * scale),
		amountColumn(profile, part, { key: "after", title: "After", hint: "In the new profile" },
			({ after }) => after),
	];
}

/**
 * The columns for what functions take together with their callees.
 * @param {Profile} profile
 */
function totalColumns(profile) {
	if (profile.comparison) return comparisonColumns(profile, profile.comparison, "total");

	const heading = { key: "amount", title: profile.countMs ? "Time" : "Count", hint: PART_HINTS.total };
	return [shareColumn(profile, "total"), amountColumn(profile, "total", heading, ({ after }) => after)];
}
