/* Copies a box's stack, and says whether it did. */
"use strict";

/**
 * The older way, for a page that came by plain HTTP or is in a frame. Returns whether it worked.
 * @param {string} text
 */
function copyByCommand(text) {
	let isCopied = false;
	const fill = (/** @type {ClipboardEvent} */ event) => {
		if (!event.clipboardData) return;
		event.clipboardData.setData("text/plain", text);
		event.preventDefault();
		isCopied = true;
	};

	document.addEventListener("copy", fill);
	document.execCommand("copy");
	document.removeEventListener("copy", fill);
	return isCopied;
}

/** @param {string} text */
async function copyText(text) {
	try {
		await navigator.clipboard.writeText(text);
		return true;
	} catch (absentOrRefused) {
		return copyByCommand(text);
	}
}

/**
 * One function a line, from the top of the graph down.
 * @param {Box} box
 */
async function copyStack(box) {
	const { profile, growsUp } = box.tree;
	const names = box.path().filter(({ func }) => func).map(({ func }) => profile.funcs[func].name);
	if (names.length === 0) {
		announce("Nothing copied: point at a box, or click one.");
		return;
	}

	const lines = (growsUp ? names.reverse() : names).map((name) => `${name}\n`);
	announce(await copyText(lines.join("")) ? `Copied the stack of ${profile.funcs[box.func].name}`
		: "Nothing copied: the browser does not allow it here.");
}
