/*
 * Ties the parts together. Data flows one way:
 *
 *   profile.js -> weights.js -> boxes.js -> graph.js, details.js
 *                     ^     `-> table.js, inspector.js
 *          timeline.js, tasks.js
 *
 * Each part holds its own choices. address.js collects them with view(), and hands them back with
 * restore().
 */
"use strict";


class Page {
	/** @param {Profile} profile */
	constructor(profile) {
		const darkness = matchMedia("(prefers-color-scheme: dark)");
		const palette = new Palette(profile,
			document.documentElement.classList.toggle("dark", darkness.matches));

		this.profile = profile;
		this.widths = /** @type {HTMLSelectElement} */ (byId("widths"));
		this.isInverted = false;
		/** The function whose callers, callees and lines are shown, or 0. */
		this.chosen = 0;
		/** @type {Amounts | null} The samples of the chosen function, or else of the search. */
		this.matched = null;
		this.showTexts();
		this.search = new Search(profile);
		this.tasks = new TaskFilter(profile, () => this.onTasksChosen());
		this.timeline = profile.tickMs > 0 && profile.samples.count > 0
			? new Timeline(profile, palette, () => this.weigh(), (lane) => this.tasks.toggle(lane)) : null;
		this.weights = this.allWeights = new Weights(profile, this.tasks.shown(), null);
		this.table = new FunctionTable(this.weights, palette,
			(func) => this.choose(func === this.chosen ? 0 : func));
		this.inspector = new Inspector(this.weights, palette, (func) => this.choose(func));
		this.graph = new Graph(this.makeTree(), palette, () => this.showZoom());
		/** Where the whole graph was zoomed to when a function's graph took its place. */
		this.zoomToReturnTo = this.graph.zoomed;

		byId("legend").append(...palette.legend());
		this.listenToControls();
		this.listenToKeys();
		darkness.addEventListener("change", () => this.setDark(darkness.matches));
		this.address = new Address(this);
	}

	showTexts() {
		const { title, summary, comparison, samples } = this.profile;
		document.title = title ? `${title} – cairn` : "cairn";
		byId("title").textContent = title || "cairn";
		byId("summary").textContent = summary.trimEnd();
		byId("trust").hidden = !summary;
		byId("notice").textContent = "This profile has no samples.";
		byId("notice").hidden = samples.count > 0;
		byId("comparison").textContent = comparison ? withReadableTimes(comparison.text.trimEnd()) : "";
		document.body.classList.toggle("compares", comparison !== null);
		byId("comparison").hidden = this.widths.hidden = !comparison;
	}

	listenToControls() {
		const { graph, search } = this;
		const clicks = {
			"callees": () => this.setInverted(false),
			"callers": () => this.setInverted(true),
			"reset-zoom": () => graph.zoomTo(graph.tree.root),
			"next-match": () => graph.moveToMatch(1),
			"clear-span": () => this.timeline && this.timeline.clear(),
			"inspect": () => this.choose(graph.described.func),
			"copy": () => copyStack(graph.described),
			"find-chosen": () => this.find(exactSearch(this.profile.funcs[this.chosen].name)),
			"close-inspector": () => this.choose(0),
			"show-table": () => this.table.setShown(this.table.panel.hidden),
			"show-help": () => /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
			"theme": () => this.setDark(!graph.palette.isDark),
		};

		for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", action);
		this.widths.addEventListener("change", () => this.showGraph());
		search.input.addEventListener("input", () => this.find(search.input.value));
	}

	listenToKeys() {
		const { graph, search } = this;
		const click = (/** @type {string} */ id) => () => byId(id).click();

		search.input.addEventListener("keydown", (event) => dispatchKey(event, {
			Enter: () => {
				this.find(search.input.value);
				graph.moveToMatch(0);
			},
			Escape: () => {
				this.find("");
				graph.frame.focus();
			},
		}));
		document.addEventListener("keydown", (event) => {
			const { target } = event;
			if (byId("help").hasAttribute("open") || target === search.input ||
				target instanceof HTMLSelectElement) return;
			if (target === document.body && event.key.startsWith("Arrow")) {
				graph.frame.focus();
				graph.onKey(event);
			}
			dispatchKey(event, {
				"/": () => {
					search.input.focus();
					search.input.select();
				},
				"?": click("show-help"),
				"0": click("reset-zoom"),
				"n": () => graph.moveToMatch(1),
				"N": () => graph.moveToMatch(-1),
				"i": () => this.setInverted(!this.isInverted),
				"f": click("inspect"),
				"c": () => copyStack(graph.described),
				"t": click("show-table"),
				"d": click("theme"),
				"Escape": () => this.undo(),
			});
		});
	}

	/** @returns {View} */
	view() {
		const chosen = this.profile.funcs[this.chosen];
		return {
			...DEFAULT_VIEW,
			...this.tasks.view(),
			...this.timeline && this.timeline.view(),
			...this.table.view(),
			...this.chosen && { function: chosen.name, kind: kindKeyOf(chosen) },
			graph: this.isInverted ? "callers" : "",
			widths: this.widths.selectedIndex ? this.widths.value : "",
			search: this.search.input.value,
			zoom: zoomText(this.graph.zoomed),
		};
	}

	/**
	 * @param {View} view
	 * @param {string} testedSearch A text that is known not to hang the page.
	 */
	restore(view, testedSearch) {
		const { comparison, funcs } = this.profile;
		const chosen = funcs.findIndex((each, func) =>
			func > 0 && each.name === view.function && [kindKeyOf(each), ""].includes(view.kind));

		this.tasks.restore(view);
		if (this.timeline) this.timeline.restore(view);
		this.table.restore(view);
		this.chosen = Math.max(chosen, 0);
		this.isInverted = view.graph === "callers";
		this.widths.value = comparison && ["before", "after"].includes(view.widths) ? view.widths : "both";
		this.search.run(view.search, view.search === testedSearch);
		this.table.matches = this.search.found;
		this.onTasksChosen();
		this.graph.zoomTo(findZoom(this.graph.tree, view.zoom));
	}

	makeTree() {
		return new BoxTree(this.weights, this.isInverted && !this.chosen, this.widths.value, this.chosen);
	}

	onTasksChosen() {
		if (this.timeline) {
			this.timeline.shownTasks = this.tasks.shown();
			this.timeline.count();
		}
		this.weigh();
	}

	weigh() {
		const { profile, allWeights } = this;
		const shown = this.tasks.shown();
		const span = this.timeline && this.timeline.span;

		this.weights = span || shown.includes(false) ? new Weights(profile, shown, span) : allWeights;
		if (this.chosen && this.weights.ofFunction(this.chosen).total.isEmpty) this.chosen = 0;
		this.showTotals();
		this.table.setWeights(this.weights);
		this.showGraph();
	}

	showTotals() {
		const { profile, timeline } = this;
		const [{ whole }, all] = [this.weights, this.allWeights.whole.after];
		const share = whole.after < all ? `, ${formatShare(whole.after, all)} of the profile` : "";

		byId("totals").textContent = profile.comparison
			? formatChange(profile, profile.comparison, whole)
			: formatAmount(profile, whole.after) + share;
		byId("clear-span").hidden = !timeline || !timeline.span;
		if (timeline && timeline.span)
			byId("clear-span").textContent = `${timeline.describe(timeline.span)} ×`;
	}

	/** Shows the chosen function, or else the whole graph with what the search found. */
	showGraph() {
		const { graph, chosen, weights } = this;
		const tree = this.makeTree();
		const found = chosen ? null : this.search.found;
		const wasWhole = !graph.tree.callers;

		if (wasWhole) this.zoomToReturnTo = graph.zoomed;
		this.matched = chosen ? tree.root.amounts : found && weights.matching(found);
		byId("callees").setAttribute("aria-pressed", String(!chosen && !this.isInverted));
		byId("callers").setAttribute("aria-pressed", String(!chosen && this.isInverted));
		this.table.mark(chosen);
		this.inspector.show(weights, chosen);
		graph.setTree(tree, tree.counterpartOf(chosen ? graph.zoomed : this.zoomToReturnTo), found);
	}

	/** Brings up to date what depends on the zoom. */
	showZoom() {
		const { matches, zoomed } = this.graph;
		const { matched } = this;

		byId("reset-zoom").toggleAttribute("disabled", !zoomed.parent);
		byId("matched").textContent =
			this.search.describe(this.weights, matched, matches ? matches.shareOutside(zoomed) : 0);
		byId("next-match").hidden = !matches || !matched || matched.isEmpty;
	}

	/** @param {string} text */
	find(text) {
		const { search, graph } = this;

		search.run(text, true);
		this.table.setMatches(search.found);
		if (this.chosen) {
			this.choose(0);
			return;
		}
		this.matched = search.found && this.weights.matching(search.found);
		graph.setMatches(search.found);
		this.showZoom();
	}

	/** @param {number} func 0 goes back to the whole graph. */
	choose(func) {
		this.chosen = func;
		this.showGraph();
		// On a phone the table is further down the page than what it has just changed.
		if (func) this.graph.frame.scrollIntoView({ block: "nearest" });
	}

	undo() {
		const { graph, timeline } = this;
		const isInTimeline = timeline && timeline.span && document.activeElement === timeline.canvas;

		if (isInTimeline) timeline.clear();
		else if (this.search.input.value && !this.chosen) this.find("");
		else if (graph.zoomed.parent) graph.zoomTo(graph.tree.root);
		else if (this.chosen) this.choose(0);
		else if (timeline && timeline.span) timeline.clear();
	}

	/** @param {boolean} isInverted */
	setInverted(isInverted) {
		this.isInverted = isInverted;
		this.choose(0);
	}

	/** @param {boolean} isDark */
	setDark(isDark) {
		document.documentElement.classList.toggle("dark", isDark);

		const palette = new Palette(this.profile, isDark);
		byId("legend").replaceChildren(...palette.legend());
		for (const part of [this.graph, this.table, this.inspector, this.timeline]) {
			if (!part) continue;
			part.palette = palette;
			part.draw();
		}
	}
}

/** @type {Page | undefined} Global, for the browser's console. */
let page;

addEventListener("DOMContentLoaded", async () => {
	try {
		page = new Page(await loadProfile(byId("payload").textContent || ""));
		document.body.removeAttribute("aria-busy");
	} catch (error) {
		byId("notice").hidden = false;
		byId("notice").textContent = "This page cannot be shown: the file was cut short, or the " +
			`browser is older than Chrome 102, Firefox 113 or Safari 16.4. (${error})`;
	}
});
