/*
 * Keeps the view in the address, after the "#", so that it survives Reload, Back and being sent.
 *
 * Anybody can write an address. So a view is only texts, and the part of the page that takes one
 * looks it up among its own choices, and ignores it if it is not there.
 */
"use strict";

/** An empty text stands for the default, and is left out of the address. */
const DEFAULT_VIEW = {
	process: "",
	pid: "",
	thread: "",
	/** The span, in milliseconds since 1970. */
	from: "",
	to: "",
	/** "callers", for the graph that starts from the leaves. */
	graph: "",
	widths: "",
	search: "",
	/** The chosen function's name, and its kind in lower case. */
	function: "",
	kind: "",
	/** The path to the zoomed box, as written by zoomText(). */
	zoom: "",
	/** The table's tab, or "none" if the table is hidden. */
	table: "",
	/** A column's key, after a "-" if the order is reversed. */
	sort: "",
};
/** @typedef {typeof DEFAULT_VIEW} View */

/** These change with every key press, so a run of presses is a single step for Back. */
const GRADUAL_FIELDS = [["search"], ["from", "to"]];
/** Begins a path that leads up to the chosen function's callers. */
const UPWARD_MARK = "-";

/** @param {View} view */
function formatView(view) {
	return new URLSearchParams(Object.entries(view).filter(([, text]) => text)).toString();
}

/**
 * @param {string} text
 * @returns {View}
 */
function parseView(text) {
	const given = new URLSearchParams(text);
	const fields = Object.keys(DEFAULT_VIEW).map((name) => [name, given.get(name) || ""]);
	return Object.fromEntries(fields);
}

/**
 * @param {View} a
 * @param {View} b
 */
function differingFields(a, b) {
	return /** @type {(keyof View)[]} */ (Object.keys(a)).filter((name) => a[name] !== b[name]);
}

/**
 * A hash, as a path of C++ names would make an address too long to send. Unlike the function's
 * number, it is the same in the next recording.
 * @param {Func} func
 */
function zoomStep({ name, kind }) {
	return (hashOf(`${kind}${name}`) % 36 ** 5).toString(36);
}

/** @param {Box} box */
function zoomText(box) {
	const { profile, growsUp } = box.tree;
	const steps = box.path().slice(1).map(({ func }) => zoomStep(profile.funcs[func]));
	return (growsUp ? UPWARD_MARK : "") + steps.join(".");
}

/**
 * The box that zoomText() described, or its nearest ancestor.
 * @param {BoxTree} tree
 * @param {string} text
 */
function findZoom(tree, text) {
	const half = text.startsWith(UPWARD_MARK) && tree.callers || tree;
	const steps = text.replace(UPWARD_MARK, "").split(".");
	return half.follow(steps, (func) => zoomStep(tree.profile.funcs[func]));
}

class Address {
	/** @param {{view(): View, restore(view: View, testedSearch: string): void, search: Search}} owner */
	constructor(owner) {
		this.owner = owner;
		this.written = DEFAULT_VIEW;
		this.writtenSearch = "";
		/** @type {string[] | undefined} The one of GRADUAL_FIELDS that the last step changed. */
		this.lastGradual = undefined;

		this.read();
		addEventListener("popstate", () => this.read());
		// Writing once a gesture has ended makes it one step, however much it changed. It also keeps
		// a held key from reaching the browser's limit on changes of the address.
		for (const type of ["click", "keyup", "input", "change", "lostpointercapture"])
			document.addEventListener(type, () => this.write(type === "keyup" || type === "input"));
	}

	read() {
		const wanted = parseView(location.hash.slice(1));

		// A link cannot set the history's state, so what is there was written by this page.
		this.owner.restore(wanted, history.state ? history.state.testedSearch : "");
		this.written = this.owner.view();
		this.writtenSearch = this.owner.search.tested;
		this.lastGradual = undefined;

		const missed = differingFields(wanted, this.written).filter((name) => wanted[name]);
		if (missed.length) announce(`Parts of the address do not fit this profile: ${missed.join(", ")}`);
	}

	/** @param {boolean} isByKey */
	write(isByKey) {
		const view = this.owner.view();
		const testedSearch = this.owner.search.tested;
		const changed = differingFields(view, this.written);
		if (changed.length === 0 && testedSearch === this.writtenSearch) return;

		const gradual = GRADUAL_FIELDS.find((names) =>
			isByKey && changed.every((name) => names.includes(name) && view[name]));
		const isStep = changed.length > 0 && (!gradual || gradual !== this.lastGradual);
		const url = new URL(location.href);

		url.hash = formatView(view);
		try {
			history[isStep ? "pushState" : "replaceState"]({ testedSearch }, "", url);
		} catch (refusal) {
			// Some frames may not change their address. The page works without.
			return;
		}
		this.written = view;
		this.writtenSearch = testedSearch;
		this.lastGradual = changed.length ? gradual : undefined;
	}
}
