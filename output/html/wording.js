/* Numbers and times as a reader sees them. */
"use strict";

const KIND_NAMES = ["process", "user", "inlined", "kernel", "interpreted or JIT", "incomplete",
	"blocked", "waiting for CPU", "estimated calls", "woken by", "allocated"];
const WHOLE_NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} ms */
function formatDuration(ms) {
	/** @type {[number, string][]} */
	const units = [[3600e3, "h"], [60e3, "min"], [1e3, "s"], [1, "ms"]];
	const [size, name] = units.find(([each]) => ms >= each) || [1e-3, "µs"];
	return `${Number((ms / size).toPrecision(3))} ${name}`;
}

/**
 * A comparison's text is written for the terminal, where counts of time are microseconds.
 * @param {string} text
 */
function withReadableTimes(text) {
	return text.replace(/\b(\d+) microseconds\b/g, (_, count) => formatDuration(count / 1e3));
}

/**
 * A bare number; or, if the counts are times, a time with its unit.
 * @param {Profile} profile
 * @param {number} amount
 */
function formatCount(profile, amount) {
	const count = amount / profile.amountPerCount;
	return profile.countMs && count ? formatDuration(count * profile.countMs) : WHOLE_NUMBERS.format(count);
}

/**
 * With its unit, and the time that it stands for if that is known; or the mebibytes.
 * @param {Profile} profile
 * @param {number} amount
 */
function formatAmount(profile, amount) {
	const count = formatCount(profile, amount);
	if (profile.countMs) return amount ? count : "0 s";

	const mebibytes = profile.unit === "bytes" ? amount / profile.amountPerCount / 2 ** 20 : 0;
	if (mebibytes >= 10) return `${count} bytes ≈ ${WHOLE_NUMBERS.format(mebibytes)} MiB`;

	const unit = count === "1" && profile.unit === "samples" ? "sample" : profile.unit;
	const ms = amount * profile.nanosecondsPerAmount / 1e6;
	return `${count} ${unit}${ms ? ` ≈ ${formatDuration(ms)}` : ""}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
	const percent = whole ? 100 * part / whole : 0;
	return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * @param {number} change
 * @param {string} size How the change reads without its sign.
 */
function withSign(change, size) {
	return size === "0" ? size : (change < 0 ? "−" : "+") + size;
}

/**
 * @param {Profile} profile
 * @param {number} change
 */
function formatSignedCount(profile, change) {
	return withSign(change, formatCount(profile, Math.abs(change)));
}

/**
 * The change as a share of the baseline.
 * @param {Comparison} comparison
 * @param {Amounts} amounts
 */
function formatGrowth({ scale }, { before, after }) {
	if (before === 0) return "new";
	if (after === 0) return "vanished";

	const percent = 100 * (after / (before * scale) - 1);
	return `${withSign(percent, WHOLE_NUMBERS.format(Math.abs(percent)))}%`;
}

/**
 * @param {Profile} profile
 * @param {Comparison} comparison
 * @param {Amounts} amounts
 */
function formatChange(profile, comparison, amounts) {
	const { before, after } = amounts;
	const { size, isNoise } = changeOf(comparison, amounts);
	const scaled = before * comparison.scale;
	const [plain, rescaled] = [before, scaled].map((amount) => formatCount(profile, amount));
	const baseline = plain === rescaled ? plain : `${plain} (scaled: ${rescaled})`;
	const unit = profile.countMs ? "" : ` ${profile.unit}`;
	const verdict = size === 0 ? "unchanged"
		: formatGrowth(comparison, amounts) + (isNoise ? ", within noise" : "");
	return `${baseline} → ${formatCount(profile, after)}${unit}: ${verdict}`;
}

/**
 * A part's share and amount; or, in a comparison, its change.
 * @param {Profile} profile
 * @param {Amounts} part
 * @param {Amounts} whole
 */
function formatPart(profile, part, whole) {
	return profile.comparison ? formatChange(profile, profile.comparison, part)
		: `${formatShare(part.after, whole.after)}, ${formatAmount(profile, part.after)}`;
}

/**
 * @param {Profile} profile
 * @param {Amounts} self
 * @param {Amounts} whole
 */
function formatSelf(profile, self, whole) {
	return `self${self.blocked + self.waiting ? " and its waits" : ""} ${formatPart(profile, self, whole)}`;
}

/**
 * perf's times have no date, and count from 0.
 * @param {number} ms
 */
function hasDate(ms) {
	return ms > 365 * 86400e3;
}

/**
 * In the reader's time zone, and only as exact as times that are `stepMs` apart need.
 * @param {number} ms
 * @param {number} stepMs
 */
function formatClock(ms, stepMs) {
	const time = new Date(ms);
	const whole = hasDate(ms) ? time.toTimeString() : time.toISOString().split("T")[1];
	const clock = whole.slice(0, stepMs % 60e3 === 0 ? 5 : 8);
	const fraction = String(time.getMilliseconds()).padStart(3, "0");
	return stepMs >= 1e3 ? clock : `${clock}.${fraction.slice(0, stepMs >= 100 ? 1 : 3)}`;
}

/** @param {number} ms */
function formatDay(ms) {
	return new Date(ms).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
}

/** @param {number} ms */
function formatZone(ms) {
	return new Date(ms).toLocaleTimeString("en-GB", { timeZoneName: "short" }).split(" ").pop();
}
