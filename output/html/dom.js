/* Making elements and preparing canvases. Text only ever enters the page as text nodes. */
"use strict";

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
function element(tag, className, ...children) {
	const made = document.createElement(tag);
	made.className = className;
	made.append(...children);
	return made;
}

/**
 * @param {string} label
 * @param {() => void} action
 */
function button(label, action) {
	const made = element("button", "", label);
	made.addEventListener("click", action);
	return made;
}

/**
 * For a click that changes what is under the pointer: the rest of a double click would land on
 * something that the user never aimed at.
 * @param {HTMLElement} target
 * @param {(event: MouseEvent) => void} action
 */
function onFirstClick(target, action) {
	target.addEventListener("click", (event) => {
		if (event.detail <= 1) action(event);
	});
}

/** @param {string} colour */
function swatch(colour) {
	const made = element("span", "swatch");
	made.style.background = colour;
	return made;
}

/**
 * Clears a canvas and gives it a size, in CSS pixels like all drawing on it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function prepareCanvas(canvas, width, height) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	const [columns, rows] = [width, height].map((length) => Math.round(length * devicePixelRatio));

	// Setting a size allocates anew, even if it is the same.
	if (canvas.width !== columns) canvas.width = columns;
	if (canvas.height !== rows) canvas.height = rows;
	canvas.style.height = `${height}px`;
	context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
	context.clearRect(0, 0, width + 1, height + 1);
	context.textBaseline = "middle";
	return context;
}

/** Measures text by its characters, since asking the canvas about every label is slow. */
class Ruler {
	/** @param {string} font */
	constructor(font) {
		this.context = prepareCanvas(document.createElement("canvas"), 1, 1);
		this.context.font = font;
		/** @type {Map<string, number>} */
		this.widths = new Map();
	}

	/** @param {string} text */
	widthOf(text) {
		let sum = 0;
		for (const character of text) {
			let width = this.widths.get(character);
			if (width === undefined)
				this.widths.set(character, width = this.context.measureText(character).width);
			sum += width;
		}
		return sum;
	}

	/**
	 * Returns as much of the text as fits. The middle goes, as names often differ only at the end.
	 * @param {string} text
	 * @param {number} width
	 */
	fit(text, width) {
		const whole = this.widthOf(text);
		if (whole <= width) return text;

		const characters = Array.from(text);
		for (let kept = Math.floor(characters.length * width / whole); kept >= 3; kept--) {
			const head = kept < 7 ? kept : Math.ceil(kept * 0.4);
			const tail = characters.slice(characters.length - kept + head);
			const cut = `${characters.slice(0, head).join("")}…${tail.join("")}`;
			if (this.widthOf(cut) <= width) return cut;
		}
		return "";
	}
}

/**
 * @param {MouseEvent} pointer
 * @param {HTMLElement[]} lines
 */
function showTooltip(pointer, lines) {
	const tooltip = byId("tooltip");
	tooltip.replaceChildren(...lines);
	tooltip.hidden = false;

	const left = Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
	const below = pointer.clientY + 18;
	const fitsBelow = below + tooltip.offsetHeight < innerHeight;
	tooltip.style.left = `${Math.max(left, 0)}px`;
	tooltip.style.top = `${fitsBelow ? below : pointer.clientY - tooltip.offsetHeight - 10}px`;
}

function hideTooltip() {
	byId("tooltip").hidden = true;
}

/**
 * Shows a message, which the style sheet lets fade.
 * @param {string} text
 */
function announce(text) {
	byId("announcement").replaceChildren(element("span", "", text));
}

/**
 * Runs the action named by a key, and leaves the browser's own shortcuts alone.
 * @param {KeyboardEvent} event
 * @param {Record<string, (() => void) | undefined>} actions
 */
function dispatchKey(event, actions) {
	const action = actions[event.key];
	if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
	event.preventDefault();
	event.stopPropagation();
	hideTooltip();
	action();
}
