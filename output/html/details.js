/* What the tooltip and the footer say of a box. */
"use strict";

const LINES_LISTED = 4;
const ESTIMATED_TEXT = "The inlined calls that this mark leads to are estimates, " +
	"as the runtime has no exact record of this place. Its callers are certain.";

/**
 * @param {BoxTree} tree
 * @param {Box} box
 */
function describeAmounts(tree, box) {
	const { profile, weights } = tree;
	const { after, blocked, waiting } = box.amounts;
	if (profile.comparison) return [formatChange(profile, profile.comparison, box.amounts)];

	const whole = weights.whole.after;
	const texts = [`${formatShare(after, whole)}, ${formatAmount(profile, after)}`];
	const self = tree.isInverted ? 0 : weights.amountsOf(box.nodes, "self").after;
	if (self) texts.push(`self ${formatShare(self, whole)}, ${formatAmount(profile, self)}`);
	if (blocked) texts.push(`${formatShare(blocked, after)} of it blocked`);
	if (waiting) texts.push(`${formatShare(waiting, after)} of it waiting for CPU`);
	return texts;
}

/**
 * The box's binaries, and its heaviest source lines.
 * @param {BoxTree} tree
 * @param {Box} box
 */
function describePlaces(tree, box) {
	const sites = tree.sitesOf(box);
	const binaries = new Set(sites.map((site) => site.binary).filter(Boolean));
	const located = sites.filter((site) => site.file);
	const lines = located.slice(0, LINES_LISTED).map((site, i) => {
		const isSameFile = i > 0 && site.file === located[0].file;
		const file = isSameFile ? site.file.split("/").pop() : site.file;
		const share = sites.length > 1 ? ` (${formatShare(site.amount, box.amounts.after)})` : "";
		return `${file}${formatLine(site)}${share}`;
	});

	if (located.length > LINES_LISTED) lines.push(`and ${located.length - LINES_LISTED} more`);
	if (located.slice(0, LINES_LISTED).some((site) => site.isEstimate)) lines.push("~ marks an estimate");
	return Array.from(binaries).slice(0, LINES_LISTED).concat(lines);
}

/**
 * @param {BoxTree} tree
 * @param {Box} box
 */
function describeBox(tree, box) {
	const { name, kind } = tree.profile.funcs[box.func];
	const places = describePlaces(tree, box);

	if (kind === Kind.INCOMPLETE) places.unshift("The outer callers of these stacks are unknown.");
	else if (kind === Kind.ESTIMATED) places.unshift(ESTIMATED_TEXT);
	else if (kind >= Kind.USER && kind <= Kind.JIT)
		places.splice(0, 1, [KIND_NAMES[kind], ...places.slice(0, 1)].join(" · "));
	return {
		heading: [element("strong", "", name),
			...describeAmounts(tree, box).map((text) => element("span", "", text))],
		places: places.map((text) => element("span", "faint", text)),
	};
}

/**
 * @param {BoxTree} tree
 * @param {Box} box
 */
function showDetails(tree, box) {
	const { heading, places } = describeBox(tree, box);
	if (box === tree.root)
		places.push(element("span", "faint", "Click a box to zoom, or press ? for the keys."));
	byId("details").replaceChildren(element("div", "line", ...heading),
		element("div", "line", ...places));
}
