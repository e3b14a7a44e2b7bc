/* The colours of boxes, and the legend that explains them. */
"use strict";

/** By kind: hue, saturation, lightness on light paper, and how far names vary the hue. */
const KIND_COLOURS = [
	[220, 8, 85, 0],
	[24, 92, 73, 18],
	[52, 86, 76, 4],
	[207, 72, 75, 14],
	[115, 46, 71, 26],
	[345, 85, 72, 0],
	[258, 58, 76, 14],
	[174, 50, 62, 10],
	[115, 30, 88, 0],
	[295, 45, 80, 0],
	[40, 25, 84, 0],
];

/**
 * FNV-1a.
 * @param {string} text
 */
function hashOf(text) {
	let hash = 2166136261;
	for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
	return hash >>> 0;
}

/**
 * A number from -0.5 to 0.5, so that a function has the same shade in every profile.
 * @param {string} name
 */
function shadeOf(name) {
	return hashOf(name) % 7 / 6 - 0.5;
}

class Palette {
	/**
	 * @param {Profile} profile
	 * @param {boolean} isDark
	 */
	constructor(profile, isDark) {
		const style = getComputedStyle(document.documentElement);
		this.profile = profile;
		this.isDark = isDark;
		this.font = `12px ${style.fontFamily}`;
		this.ruler = new Ruler(this.font);
		this.labels = new Labels(profile);
		this.paper = style.getPropertyValue("--paper");
		this.panel = style.getPropertyValue("--panel");
		this.rule = style.getPropertyValue("--rule");
		this.ink = style.getPropertyValue("--ink");
		this.faint = style.getPropertyValue("--faint");
		this.accent = style.getPropertyValue("--accent");
		this.alarm = style.getPropertyValue("--grew");
		this.byFunction = profile.funcs.map(() => "");
		this.label = "#141414";
		this.bars = isDark ? "#555b66" : "#c5c8ce";
		this.match = "#ee7be4";
		this.matchBelow = isDark ? "#ff7df2" : "#cf1fbf";
	}

	/**
	 * Takes a colour for light paper, and tones it down for dark.
	 * @param {number} hue
	 * @param {number} saturation
	 * @param {number} lightness
	 */
	colour(hue, saturation, lightness) {
		return this.isDark ? `hsl(${hue},${saturation * 0.72}%,${lightness * 0.5 + 24}%)`
			: `hsl(${hue},${saturation}%,${lightness}%)`;
	}

	/**
	 * @param {number} kind
	 * @param {number} shade
	 * @param {number} lighter
	 */
	ofKind(kind, shade = 0, lighter = 0) {
		const [hue, saturation, lightness, spread] = KIND_COLOURS[kind];
		return this.colour(hue + shade * spread, saturation, lightness + shade * 5 + lighter);
	}

	/** @param {number} strength From -1, for vanished, to 1, for new. */
	ofChange(strength) {
		return this.colour(strength > 0 ? 6 : 214, 85, 86 - 20 * Math.abs(strength));
	}

	/** @param {Box} box */
	ofBox(box) {
		const { comparison } = this.profile;
		const { after, before } = box.amounts;

		if (!comparison) return this.ofFunction(box.func, box.amounts);

		const { size, isNoise } = changeOf(comparison, box.amounts);
		return isNoise ? this.ofKind(Kind.TASK, 0, 3)
			: this.ofChange(size / Math.max(after, before * comparison.scale));
	}

	/**
	 * @param {number} func
	 * @param {Amounts} amounts With its callees.
	 */
	ofFunction(func, amounts) {
		const { name, kind, isOfWaker } = this.profile.funcs[func];

		if (!isCode(kind)) return this.ofKind(kind);
		if (isOfWaker || !amounts.isMostlyWaits) {
			if (!this.byFunction[func]) this.byFunction[func] = this.ofKind(kind, shadeOf(name));
			return this.byFunction[func];
		}
		return this.ofKind(amounts.blocked >= amounts.waiting ? Kind.BLOCKED : Kind.WAITING, shadeOf(name),
			kind === Kind.KERNEL ? 6 : 12);
	}

	/** @param {number} heat From 0 to 1. */
	ofHeat(heat) {
		return this.isDark ? `hsl(${2 + 40 * heat},${45 + 45 * heat}%,${19 + 41 * heat}%)`
			: `hsl(${48 - 40 * heat},${95 - 15 * heat}%,${87 - 33 * heat}%)`;
	}

	/** @param {number} heat From 0 to 1. */
	ofWaitHeat(heat) {
		return `hsl(${KIND_COLOURS[Kind.BLOCKED][0]},50%,${this.isDark ? 24 + 22 * heat : 92 - 14 * heat}%)`;
	}

	legend() {
		const { comparison, kinds } = this.profile;
		const entries = comparison ? [
			["new", this.ofChange(1)],
			["grew", this.ofChange(0.35)],
			["within noise", this.ofKind(Kind.TASK, 0, 3)],
			["shrank", this.ofChange(-0.35)],
			["vanished", this.ofChange(-1)],
		] : Object.values(Kind)
			.filter((kind) => kind !== Kind.TASK && (kind < Kind.BLOCKED || kinds.has(kind)))
			.map((kind) => [KIND_NAMES[kind], this.ofKind(kind)]);
		return entries.map(([name, colour]) => element("li", "", swatch(colour), name));
	}
}
