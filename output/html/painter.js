/* Draws one box of the flame graph. */
"use strict";

const ROW_HEIGHT = 20;
const NARROWEST_LABELLED_BOX = 34;
const STRIP_HEIGHT = 3;
/** So that a match of one sample in a million can still be seen. */
const NARROWEST_MATCH_STRIP = 4;

/** @typedef {{x: number, y: number, width: number}} Area */

class Painter {
	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Palette} palette
	 * @param {Matches | null} matches
	 */
	constructor(context, palette, matches) {
		this.context = context;
		this.palette = palette;
		this.matches = matches;
		this.density = devicePixelRatio;
		context.font = palette.font;
	}

	/**
	 * @param {Placed} placed
	 * @param {number} y
	 * @param {boolean} isOutsideZoom
	 */
	drawBox(placed, y, isOutsideZoom) {
		const { context, palette, matches, density } = this;
		const { box, isRest } = placed;
		const x = Math.round(placed.x * density) / density;
		const right = Math.round((placed.x + placed.width) * density) / density;
		const area = { x, y, width: right - x - (placed.width > 3 ? 1 : 0) };
		const isChosen = box.func > 0 && !box.parent;
		const isMatch = isChosen || (!isRest && matches && matches.byFunction[box.func]);
		const isMuted = matches ? !isMatch : isOutsideZoom;

		if (isMuted) context.globalAlpha = 0.42;
		if (isRest) context.fillStyle = palette.rule;
		else context.fillStyle = isMatch ? palette.match : palette.ofBox(box);
		context.fillRect(x, y, area.width, ROW_HEIGHT - 1);
		if (!isRest && palette.profile.funcs[box.func].kind === Kind.INCOMPLETE) this.drawHatching(area);
		if (!isRest && !matches) this.drawWaits(box, area);
		if (isMuted) context.globalAlpha = 1;

		if (matches && !isMatch) this.drawMatchesBelow(matches, placed, area);
		if (!isRest && area.width >= NARROWEST_LABELLED_BOX) {
			context.globalAlpha = isMuted ? 0.8 : 1;
			context.fillStyle = isMuted ? palette.ink : palette.label;
			this.drawLabel(box, area);
			context.globalAlpha = 1;
		}
	}

	/**
	 * @param {Placed} placed
	 * @param {number} y
	 */
	drawOutline({ x, width }, y) {
		this.context.strokeStyle = this.palette.ink;
		this.context.lineWidth = 1.5;
		this.context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 1), ROW_HEIGHT - 2.5);
	}

	/** @param {Area} area */
	drawHatching({ x, y, width }) {
		const { context } = this;

		context.save();
		context.beginPath();
		context.rect(x, y, width, ROW_HEIGHT - 1);
		context.clip();
		context.beginPath();
		for (let at = x - ROW_HEIGHT; at < x + width; at += 9) {
			context.moveTo(at, y + ROW_HEIGHT);
			context.lineTo(at + ROW_HEIGHT, y);
		}
		context.lineWidth = 3;
		context.strokeStyle = this.palette.ofKind(Kind.INCOMPLETE, 0, -7);
		context.stroke();
		context.restore();
	}

	/**
	 * Fills a stretch of the strip along a box's lower edge.
	 * @param {string} colour
	 * @param {Area} area
	 */
	fillStrip(colour, { x, y, width }) {
		this.context.fillStyle = colour;
		this.context.fillRect(x, y + ROW_HEIGHT - 1 - STRIP_HEIGHT, width, STRIP_HEIGHT);
	}

	/**
	 * A box that leads to more than one of running, blocked and waiting shows their shares.
	 * @param {Box} box
	 * @param {Area} area
	 */
	drawWaits({ func, amounts }, { x, y, width }) {
		const { after, blocked, waiting } = amounts;
		if (blocked + waiting === 0 || blocked === after || waiting === after) return;

		const { kind } = this.palette.profile.funcs[func];
		const parts = [[Kind.BLOCKED, blocked], [Kind.WAITING, waiting]];
		let at = x;

		// Otherwise the box has the colour of running already.
		if (amounts.isMostlyWaits && isCode(kind)) parts.push([kind, after - blocked - waiting]);
		for (const [partKind, amount] of parts) {
			const part = { x: at, y, width: width * amount / after };
			this.fillStrip(this.palette.ofKind(partKind, 0, -14), part);
			at += part.width;
		}
	}

	/**
	 * Shows how much of a box leads to matches, which may be too narrow or too deep to be seen.
	 * @param {Matches} matches
	 * @param {Placed} placed
	 * @param {Area} area
	 */
	drawMatchesBelow(matches, placed, area) {
		const boxes = boxesOf(placed);
		const share = matches.sizeInAll(boxes) / boxes.reduce((sum, { size }) => sum + size, 0);
		const width = Math.max(area.width * share, Math.min(area.width, NARROWEST_MATCH_STRIP));

		if (share > 0) this.fillStrip(this.palette.matchBelow, { ...area, width });
	}

	/**
	 * @param {Box} box
	 * @param {Area} area
	 */
	drawLabel(box, { x, y, width }) {
		const { context } = this;
		const { ruler, labels, font, profile } = this.palette;
		const isInlined = profile.funcs[box.func].kind === Kind.INLINED;
		const middle = y + ROW_HEIGHT / 2;
		const label = labels.fit(ruler, box.func, width - 7);
		const labelWidth = ruler.widthOf(label);

		if (isInlined) context.font = `italic ${font}`;
		context.fillText(label, x + 4, middle);
		if (isInlined) context.font = font;
		if (box.amounts.after === 0) context.fillRect(x + 4, middle - 1, labelWidth, 1);

		if (width - labelWidth < 80) return;
		const figure = figureOf(box);
		context.globalAlpha *= 0.62;
		context.fillText(figure, x + width - 5 - ruler.widthOf(figure), middle);
	}
}

/** @param {Box} box */
function figureOf({ tree, amounts }) {
	const { comparison } = tree.profile;
	if (!comparison) return formatShare(amounts.after, tree.weights.whole.after);
	return changeOf(comparison, amounts).isNoise ? "" : formatGrowth(comparison, amounts);
}
