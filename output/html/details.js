/* What the tooltip and the footer say of a box. */
"use strict";

const LINES_LISTED = 4;
const ESTIMATED_TEXT = "The inlined calls that this mark leads to are estimates, " +
	"as the runtime has no exact record of this place. Its callers are certain.";

/** @param {Box} box */
function describeAmounts({ tree, nodes, amounts }) {
	const { profile, weights } = tree;
	const { after, blocked, waiting } = amounts;
	const texts = [formatPart(profile, amounts, weights.whole)];
	if (profile.comparison) return texts;

	const self = weights.amountsOf(tree.isInverted ? [] : nodes, "self");
	if (!self.isEmpty) texts.push(formatSelf(profile, self, weights.whole));
	if (blocked) texts.push(`${formatShare(blocked, after)} of it blocked`);
	if (waiting) texts.push(`${formatShare(waiting, after)} of it waiting for CPU`);
	return texts;
}

/**
 * The box's binaries, and its heaviest source lines.
 * @param {Box} box
 * @param {boolean} isBrief Whether to leave out the folders of files.
 */
function describePlaces(box, isBrief) {
	const sites = box.tree.sitesOf(box);
	const binaries = new Set(sites.map((site) => site.binary).filter(Boolean));
	const located = sites.filter((site) => site.file);
	const lines = located.slice(0, LINES_LISTED).map((site, i) => {
		const isSameFile = i > 0 && site.file === located[0].file;
		const file = isBrief || isSameFile ? site.file.split("/").pop() : site.file;
		const share = sites.length > 1 ? ` (${formatShare(site.amount, box.amounts.after)})` : "";
		return `${file}${formatLine(site)}${share}`;
	});

	if (located.length > LINES_LISTED) lines.push(`and ${located.length - LINES_LISTED} more`);
	if (located.slice(0, LINES_LISTED).some((site) => site.isEstimate)) lines.push("~ marks an estimate");
	return Array.from(binaries).slice(0, LINES_LISTED).concat(lines);
}

/**
 * @param {Box} box
 * @param {boolean} isBrief
 */
function describeBox(box, isBrief) {
	const { name, kind } = box.tree.profile.funcs[box.func];
	const places = describePlaces(box, isBrief);

	if (kind === Kind.INCOMPLETE) places.unshift("The outer callers of these stacks are unknown.");
	else if (kind === Kind.ESTIMATED) places.unshift(ESTIMATED_TEXT);
	else if (kind === Kind.WAKER) places.unshift("It ended these waits. Its own stack, if any, follows.");
	else if (isCode(kind)) places.splice(0, 1, [KIND_NAMES[kind], ...places.slice(0, 1)].join(" · "));
	return {
		heading: [element("strong", "", name),
			...describeAmounts(box).map((text) => element("span", "", text))],
		places: places.map((text) => element("span", "faint", text)),
	};
}

/** @param {Box} box */
function showDetails(box) {
	const { heading, places } = describeBox(box, true);

	if (!box.func) places.push(element("span", "faint", "Click a box to zoom, or press ? for the keys."));
	byId("figures").replaceChildren(...heading);
	byId("places").replaceChildren(...places);
	for (const id of ["inspect", "copy"]) byId(id).toggleAttribute("disabled", !box.func);
}
