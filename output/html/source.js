/* A function's source lines, each with its share. */
"use strict";

/** A listing with more lines than this is folded where it has no samples. */
const MOST_UNFOLDED_LINES = 60;
const CONTEXT_LINES = 3;

/** @typedef {Parts & {isEstimate: boolean}} SampledLine */

/**
 * The samples of a function by file, and then by line. Line 0 has those whose line is not known.
 * With --lines each line is a function of its own, so the function is known by its plain name.
 * @param {Weights} weights
 * @param {Site} chosen
 */
function sampledLines(weights, chosen) {
	const { sites, funcs, nodes } = weights.profile;
	/** @type {Map<string, Site>} */
	const places = new Map();
	const placeOfSite = sites.map((site) => {
		if (site.name !== chosen.name || kindKeyOf(funcs[site.func]) !== kindKeyOf(funcs[chosen.func]))
			return undefined;

		const key = `${site.line} ${site.file}`;
		const place = places.get(key) || { ...site };
		place.isEstimate = place.isEstimate || site.isEstimate;
		places.set(key, place);
		return place;
	});
	/** @type {Map<string, Map<number, SampledLine>>} The file with the heaviest line is first. */
	const files = new Map();
	const sums = Array.from(weights.sumBy((node) => placeOfSite[nodes.site[node]], ({ func }) => func));

	for (const [{ file, line, isEstimate }, parts] of sums.sort(([, a], [, b]) => byTotal(a, b)))
		files.set(file, (files.get(file) || new Map()).set(line, { ...parts, isEstimate }));
	return files;
}

/** The table of one file's lines. */
class SourceTable {
	/**
	 * @param {Weights} weights
	 * @param {Map<number, SampledLine>} sampled
	 * @param {Source | undefined} source
	 */
	constructor(weights, sampled, source) {
		this.whole = weights.whole;
		this.sampled = sampled;
		this.columns = [shareColumn(weights.profile, "self"), shareColumn(weights.profile, "total")];
		/** @type {Map<number, string>} By line. */
		this.texts = new Map(source ? source.lines.map((text, i) => [source.firstLine + i, text]) : []);
		/** Tabs have become eight spaces, which would push the code out of a narrow pane. */
		this.halvesIndents = !Array.from(this.texts.values()).some((text) => /^ {2,7}\S/.test(text));
	}

	/** @param {HTMLElement[]} notes They head the table, and stay in view as it scrolls. */
	make(notes) {
		const { sampled, texts } = this;
		const numbers = Array.from(new Set([...texts.keys(), ...sampled.keys()])).sort((a, b) => a - b);
		const titles = [...this.columns.map(({ title }) => title), "Line"];
		const headings = element("tr", "", ...titles.map((title) => element("th", "", title)),
			element("th", "code"));
		const body = element("tbody", "");
		const caption = element("td", "notes", ...notes);

		caption.setAttribute("colspan", String(titles.length + 1));
		for (let at = 0; at < numbers.length;) {
			let end = at;
			while (end < numbers.length && this.isFolded(numbers[end])) end++;
			body.append(end > at + 1 ? this.makeFold(numbers.slice(at, end)) : this.makeLine(numbers[at]));
			at = Math.max(end, at + 1);
		}
		return element("table", "", element("thead", "", element("tr", "", caption), headings), body);
	}

	/** @param {number} number */
	isFolded(number) {
		for (let near = number - CONTEXT_LINES; near <= number + CONTEXT_LINES; near++)
			if (this.sampled.has(near)) return false;
		return this.texts.size > MOST_UNFOLDED_LINES;
	}

	/** @param {number[]} numbers */
	makeFold(numbers) {
		const cell = element("td", "code", button(`Show ${numbers.length} lines without samples`, () => {
			for (const number of numbers) fold.before(this.makeLine(number));
			fold.remove();
		}));
		const fold = element("tr", "", ...["", "", "⋮"].map((text) => element("td", "faint", text)), cell);
		return fold;
	}

	/** @param {number} number */
	makeLine(number) {
		const line = this.sampled.get(number);
		const figures = this.columns.map((each) => line ? each.cell(line, this.whole) : element("td", ""));
		const label = number ? `${line && line.isEstimate ? "~" : ""}${number}` : "?";
		const [heaviest] = this.sampled.values();
		const text = this.texts.get(number) || "";
		const code = text.trimStart();
		const indent = element("span", this.halvesIndents ? "halved" : "", text.slice(0, -code.length));

		return element("tr", line === heaviest ? "heaviest" : "", ...figures, element("td", "faint", label),
			element("td", "code", indent, code));
	}
}

/**
 * @param {Profile} profile
 * @param {number} func
 */
function whyNoLines({ comparison, funcs }, func) {
	if (comparison) return "A comparison has no lines, as they move between builds.";
	return isCode(funcs[func].kind) ? "The profile has no lines for this function. They come from debug " +
		"information, and folded text does not keep them." : "";
}

/**
 * @param {Weights} weights
 * @param {number} func
 */
function describeSource(weights, func) {
	const { profile } = weights;
	const site = /** @type {Site} */ (profile.sites.find((each) => each.func === func));
	const files = Array.from(sampledLines(weights, site));
	// A quote in the name would end the shell's quotes.
	const pattern = exactSearch(site.name).replace(/'/g, ".");
	const note = (/** @type {string} */ text) => text ? [element("p", "faint", text)] : [];

	if (!files.some(([file]) => file)) return note(whyNoLines(profile, func));
	return files.map(([file, sampled]) => {
		const source = profile.sources.find((each) => each.name === site.name && each.file === file);
		const hasEstimates = Array.from(sampled.values()).some((line) => line.isEstimate);
		const advice = `For the text, make the page with --source '${pattern}'.`;
		return new SourceTable(weights, sampled, source).make([
			element("h3", "", file || "In no known file"),
			...note(source ? source.caveat : file && advice),
			...note(hasEstimates ? "~ marks an estimate." : ""),
		]);
	});
}
