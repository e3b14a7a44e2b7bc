/* The search box: which functions a text finds, and what is said of them. */
"use strict";

const MOST_QUICK_ALTERNATIVES = 16;

/**
 * Whether a regular expression is sure to end soon. One like `(.*)*x` would hang the page, so
 * this allows only one repetition and one group, and not the repetition of that group.
 * @param {string} text
 */
function isQuickPattern(text) {
	const syntax = text.replace(/\\./g, "x");
	const countOf = (/** @type {RegExp} */ sign) => syntax.split(sign).length - 1;
	return countOf(/[*+?{]/) <= 1 && countOf(/\(/) <= 1 && countOf(/\)[*+{]/) === 0 &&
		countOf(/\|/) < MOST_QUICK_ALTERNATIVES;
}

/**
 * Names such as `operator[]` look like patterns, so text is one only if no name contains it.
 * Returns null for a pattern that may not be tried.
 * @param {Func[]} funcs
 * @param {string} text
 * @param {boolean} mayBeSlow
 */
function searchFunctions(funcs, text, mayBeSlow) {
	const lower = text.toLowerCase();
	const literal = funcs.map(({ name }, func) => func > 0 && name.toLowerCase().includes(lower));
	if (literal.includes(true)) return literal;
	if (!mayBeSlow && !isQuickPattern(text)) return null;

	try {
		const pattern = new RegExp(text, "i");
		return funcs.map(({ name }, func) => func > 0 && pattern.test(name));
	} catch (unfinishedPattern) {
		return literal;
	}
}

/**
 * The search that finds this name and no longer one.
 * @param {string} name
 */
function exactSearch(name) {
	return `^${name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}$`;
}

class Search {
	/** @param {Profile} profile */
	constructor(profile) {
		this.profile = profile;
		this.input = /** @type {HTMLInputElement} */ (byId("search"));
		/** @type {boolean[] | null} By function. */
		this.found = null;
		/** The text, once it has been searched for and is known not to hang the page. */
		this.tested = "";
	}

	/** Whether the text is a pattern from an address, which waits for the user's consent. */
	get isHeld() {
		return this.input.value !== this.tested;
	}

	/**
	 * @param {string} text
	 * @param {boolean} isTrusted
	 */
	run(text, isTrusted) {
		if (this.input.value !== text) this.input.value = text;
		// The box drops line breaks, so the text is read back.
		const { value } = this.input;
		this.found = value ? searchFunctions(this.profile.funcs, value, isTrusted) : null;
		this.tested = this.found ? value : "";
	}

	/**
	 * @param {Weights} weights
	 * @param {Amounts | null} matched
	 * @param {number} shareOutside Of the matched samples, that is outside the zoom.
	 */
	describe(weights, matched, shareOutside) {
		const { profile } = this;
		if (!matched) return this.isHeld ? "This pattern may be slow. Press Enter in it to search." : "";
		if (matched.isEmpty) return "No match";

		const outside = shareOutside === 1 ? "all" : formatShare(shareOutside, 1);
		return `Matched ${formatPart(profile, matched, weights.whole)}` +
			(shareOutside ? `; ${outside} of that is outside the zoom` : "");
	}
}
