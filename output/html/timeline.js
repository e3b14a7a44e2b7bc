/* The heat map: time runs to the right, with bars for all that is shown and a lane for each task. */
"use strict";

const LANE_LABEL_WIDTH = 110;
const BARS_HEIGHT = 30;
const LANES_TOP = BARS_HEIGHT + 2;
const LANE_HEIGHT = 14;
const AXIS_HEIGHT = 18;
const MOST_LANES = 5;
const NARROWEST_CELL = 3;
const AXIS_STEPS_MS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600,
	86400].map((seconds) => seconds * 1e3);

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {"process" | "thread" | null} field What it is named after; null if it is "3 others".
 * @property {Float64Array} cells
 * @property {Float64Array} waits The part of each cell that was off a CPU.
 */

/**
 * The ticks in which there are samples, or in which sampling was on.
 * @param {Profile} profile
 * @returns {TickRange}
 */
function extentOf({ samples, heapChanges, spans, originMs, tickMs }) {
	let [first, end] = [Infinity, 0];
	for (const tick of heapChanges.length ? heapChanges.map((each) => each.tick) : samples.tick) {
		first = Math.min(first, tick);
		end = Math.max(end, tick + 1);
	}
	for (const { startMs, endMs } of spans) {
		first = Math.min(first, Math.max(0, Math.floor((startMs - originMs) / tickMs)));
		end = Math.max(end, Math.ceil((endMs - originMs) / tickMs));
	}
	return { first, end };
}

class Timeline {
	/**
	 * @param {Profile} profile
	 * @param {Palette} palette
	 * @param {() => void} onChange
	 * @param {(lane: Lane) => void} onLabelClick
	 */
	constructor(profile, palette, onChange, onLabelClick) {
		this.profile = profile;
		this.palette = palette;
		this.onChange = onChange;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
		this.extent = extentOf(profile);
		this.shownTasks = profile.tasks.map(() => true);
		/** @type {TickRange | null} */
		this.span = null;
		/** The cells at which the span was begun and ended. */
		this.anchor = this.cursor = 0;
		this.isDragging = false;
		this.ticksPerCell = this.cellWidth = 1;
		this.totals = new Float64Array(0);
		/** @type {Lane[]} */
		this.lanes = [];
		/** @type {Lane | undefined} The one on whose label the pointer last went down. */
		this.pressedLane = undefined;

		const { canvas } = this;
		canvas.hidden = false;
		canvas.addEventListener("pointerdown", (event) => this.onPress(event));
		canvas.addEventListener("pointermove", (event) => this.onMove(event));
		canvas.addEventListener("lostpointercapture", () => {
			if (!this.isDragging) return;
			this.isDragging = false;
			onChange();
		});
		onFirstClick(canvas, (event) => {
			if (this.pressedLane && this.pressedLane === this.labelAt(event)) onLabelClick(this.pressedLane);
		});
		canvas.addEventListener("pointerleave", hideTooltip);
		canvas.addEventListener("keydown", (event) => dispatchKey(event, {
			ArrowLeft: () => this.step(-1, event.shiftKey),
			ArrowRight: () => this.step(1, event.shiftKey),
			Home: () => this.step(-this.totals.length, event.shiftKey),
			End: () => this.step(this.totals.length, event.shiftKey),
		}));
		new ResizeObserver(() => this.count()).observe(canvas);
	}

	view() {
		const { span } = this;
		return span ? { from: String(this.timeOf(span.first)), to: String(this.timeOf(span.end)) } : {};
	}

	/**
	 * Takes effect with the next count().
	 * @param {View} view
	 */
	restore({ from, to }) {
		const { originMs, tickMs } = this.profile;
		const first = Math.max(Math.floor((parseFloat(from) - originMs) / tickMs), this.extent.first);
		const end = Math.min(Math.ceil((parseFloat(to) - originMs) / tickMs), this.extent.end);
		this.span = first < end ? { first, end } : null;
	}

	/** Lanes are processes, or the threads of the only one. The lightest share the last lane. */
	assignLanes() {
		const { tasks } = this.profile;
		const shown = tasks.filter((_, i) => this.shownTasks[i]);
		const isOneProcess = shown.every((task) => task.process === shown[0].process);
		const nameOf = (/** @type {Task} */ task) => (isOneProcess && task.thread) || task.process;
		/** @type {Pick<Lane, "name" | "field">[]} */
		const labels = rankTasks(this.profile, nameOf, this.shownTasks).map(({ key, task }) =>
			({ name: key, field: isOneProcess && task.thread ? "thread" : "process" }));
		const others = labels.length - MOST_LANES + 1;

		if (others > 1) labels.splice(MOST_LANES - 1, others, { name: `${others} others`, field: null });
		const laneOfTask = tasks.map((task) => labels.findIndex(({ name }) => name === nameOf(task)))
			.map((lane) => lane < 0 ? labels.length - 1 : lane);
		return { labels, laneOfTask };
	}

	count() {
		const { profile, span } = this;
		const width = Math.max(this.canvas.clientWidth - LANE_LABEL_WIDTH, NARROWEST_CELL);
		const ticks = this.extent.end - this.extent.first;
		const { labels, laneOfTask } = this.assignLanes();

		this.ticksPerCell = Math.ceil(ticks * NARROWEST_CELL / width);
		this.totals = new Float64Array(Math.ceil(ticks / this.ticksPerCell));
		this.cellWidth = width / this.totals.length;
		this.lanes = labels.map((label) =>
			({ ...label, cells: this.totals.slice(), waits: this.totals.slice() }));
		if (profile.heapChanges.length) this.addLiveBytes(laneOfTask);
		else this.addSamples(laneOfTask);
		// The keys go on from the span, whose cells depend on the width.
		if (span && !this.isDragging) {
			const ends = [this.cellOf(span.first), this.cellOf(span.end - 1)];
			[this.anchor, this.cursor] = this.anchor <= this.cursor ? ends : ends.reverse();
		}
		this.draw();
	}

	/** @param {number[]} laneOfTask */
	addSamples(laneOfTask) {
		const { profile } = this;
		const { samples, hasWaits } = profile;

		for (let i = 0; i < samples.count; i++) {
			if (!this.shownTasks[samples.task[i]]) continue;
			const cell = this.cellOf(samples.tick[i]);
			const lane = this.lanes[laneOfTask[samples.task[i]]];
			this.totals[cell] += samples.amount[i];
			lane.cells[cell] += samples.amount[i];
			if (hasWaits && (isInChannel(profile, i, "blocked") || isInChannel(profile, i, "waiting")))
				lane.waits[cell] += samples.amount[i];
		}
	}

	/**
	 * A heap's cell holds the bytes that were live at its end, so a leak climbs and a cache is level.
	 * @param {number[]} laneOfTask
	 */
	addLiveBytes(laneOfTask) {
		for (const { task, tick, bytes } of this.profile.heapChanges)
			if (this.shownTasks[task]) this.lanes[laneOfTask[task]].cells[this.cellOf(tick)] += bytes;
		for (const { cells } of this.lanes) {
			for (let cell = 0; cell < cells.length; cell++) {
				cells[cell] += cell ? cells[cell - 1] : 0;
				this.totals[cell] += cells[cell];
			}
		}
	}

	/** @param {number} tick */
	cellOf(tick) {
		return Math.floor((tick - this.extent.first) / this.ticksPerCell);
	}

	/** @param {number} tick */
	timeOf(tick) {
		return this.profile.originMs + tick * this.profile.tickMs;
	}

	/** @param {number} ms */
	xOf(ms) {
		const cells = (ms - this.timeOf(this.extent.first)) / this.profile.tickMs / this.ticksPerCell;
		return Math.round(LANE_LABEL_WIDTH + Math.max(cells, 0) * this.cellWidth);
	}

	draw() {
		const { palette } = this;
		const width = this.canvas.clientWidth;
		const bottom = LANES_TOP + this.lanes.length * LANE_HEIGHT;
		const context = prepareCanvas(this.canvas, width, bottom + AXIS_HEIGHT);

		context.font = palette.font.replace("12px", "11px");
		this.drawCoverage(context, bottom);
		this.drawCells(context);
		this.drawLabels(context);
		this.drawAxis(context, bottom);
		if (!this.span) return;

		const [left, right] = [this.span.first, this.span.end].map((at) => this.xOf(this.timeOf(at)));
		context.globalAlpha = 0.65;
		context.fillStyle = palette.paper;
		context.fillRect(LANE_LABEL_WIDTH, 0, left - LANE_LABEL_WIDTH, bottom);
		context.fillRect(right, 0, width - right, bottom);
		context.globalAlpha = 1;
		context.strokeStyle = palette.accent;
		context.lineWidth = 2;
		context.strokeRect(left, 1, right - left, bottom - 1);
	}

	/**
	 * Time in which sampling was off stays bare, and the axis is red where samples were lost.
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} bottom
	 */
	drawCoverage(context, bottom) {
		for (const { startMs, endMs, lost } of this.profile.spans) {
			const [x, width] = [this.xOf(startMs), Math.max(this.xOf(endMs) - this.xOf(startMs), 1)];
			context.fillStyle = this.palette.panel;
			context.fillRect(x, 0, width, bottom);
			context.fillStyle = lost ? this.palette.alarm : this.palette.rule;
			context.fillRect(x, bottom, width, 2);
		}
	}

	/**
	 * In wall mode a thread fills every cell, whatever it does. So bars and cells have the colour of
	 * a wait, and are filled from below as far as the tasks ran.
	 * @param {CanvasRenderingContext2D} context
	 */
	drawCells(context) {
		const { palette, lanes } = this;
		const highest = Math.max(...this.totals);
		const hottest = Math.max(...lanes.map((lane) => Math.max(...lane.cells)));
		const edge = (/** @type {number} */ at) => Math.round(LANE_LABEL_WIDTH + at * this.cellWidth);

		this.totals.forEach((total, cell) => {
			if (total === 0) return;
			const width = edge(cell + 1) - edge(cell) - (this.cellWidth > 6 ? 1 : 0);
			/** @type {(colour: string, bottom: number, height: number) => void} */
			const fill = (colour, bottom, height) => {
				context.fillStyle = colour;
				context.fillRect(edge(cell), bottom - Math.ceil(height), width, Math.ceil(height));
			};
			const waited = lanes.reduce((sum, { waits }) => sum + waits[cell], 0);

			if (waited) fill(palette.ofWaitHeat(0), BARS_HEIGHT, (BARS_HEIGHT - 4) * total / highest);
			fill(palette.bars, BARS_HEIGHT, (BARS_HEIGHT - 4) * (total - waited) / highest);
			lanes.forEach(({ cells, waits }, lane) => {
				if (cells[cell] === 0) return;
				const [heat, height] = [cells[cell] / hottest, LANE_HEIGHT - 1];
				const bottom = LANES_TOP + lane * LANE_HEIGHT + height;
				if (waits[cell]) fill(palette.ofWaitHeat(heat), bottom, height);
				fill(palette.ofHeat(heat), bottom, height * (1 - waits[cell] / cells[cell]));
			});
		});
	}

	/** @param {CanvasRenderingContext2D} context */
	drawLabels(context) {
		const { faint, ink, ruler } = this.palette;

		context.fillStyle = faint;
		const caption = this.profile.heapChanges.length ? "Live bytes" : "Drag to select";
		context.fillText(caption, 0, BARS_HEIGHT / 2);
		context.fillStyle = ink;
		this.lanes.forEach(({ name }, lane) =>
			context.fillText(ruler.fit(name, LANE_LABEL_WIDTH), 0, LANES_TOP + (lane + 0.5) * LANE_HEIGHT));
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} top
	 */
	drawAxis(context, top) {
		const [startMs, endMs] = [this.timeOf(this.extent.first), this.timeOf(this.extent.end)];
		const dayMs = AXIS_STEPS_MS[AXIS_STEPS_MS.length - 1];
		const leastMs = (endMs - startMs) * 100 / (this.cellWidth * this.totals.length);
		const stepMs = AXIS_STEPS_MS.find((ms) => ms >= leastMs) || Math.ceil(leastMs / dayMs) * dayMs;
		const zoneMs = hasDate(endMs) ? new Date(startMs).getTimezoneOffset() * 60e3 : 0;
		const heading = hasDate(endMs) ? `${formatDay(startMs)} ${formatZone(startMs)}` : "From the start";
		const middle = top + AXIS_HEIGHT / 2 + 2;

		context.fillStyle = this.palette.faint;
		context.fillText(heading, 0, middle);
		for (let ms = Math.ceil((startMs - zoneMs) / stepMs) * stepMs + zoneMs; ms < endMs; ms += stepMs) {
			const isMidnight = hasDate(ms) && (ms - zoneMs) % dayMs === 0;
			const label = isMidnight ? formatDay(ms) : formatClock(ms, stepMs);
			const x = this.xOf(ms);
			context.fillRect(x, top, 1, 6);
			if (x + 4 + context.measureText(label).width < this.canvas.clientWidth)
				context.fillText(label, x + 4, middle);
		}
	}

	/** @param {number} cell */
	clamp(cell) {
		return Math.max(0, Math.min(cell, this.totals.length - 1));
	}

	/** @param {MouseEvent} event */
	cellAt(event) {
		return this.clamp(Math.floor((event.offsetX - LANE_LABEL_WIDTH) / this.cellWidth));
	}

	/**
	 * The lane whose label is under the pointer, if it is one of a single process or thread.
	 * @param {MouseEvent} event
	 */
	labelAt({ offsetX, offsetY }) {
		const lane = this.lanes[Math.floor((offsetY - LANES_TOP) / LANE_HEIGHT)];
		return offsetX < LANE_LABEL_WIDTH && lane && lane.field ? lane : undefined;
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 * @returns {TickRange}
	 */
	ticksOfCells(from, to) {
		const { first, end } = this.extent;
		return {
			first: first + Math.min(from, to) * this.ticksPerCell,
			end: Math.min(first + (Math.max(from, to) + 1) * this.ticksPerCell, end),
		};
	}

	/** @param {TickRange} range */
	describe({ first, end }) {
		const { tickMs } = this.profile;
		const [from, to] = [first, end].map((tick) => formatClock(this.timeOf(tick), tickMs));
		return `${from} – ${to} (${formatDuration((end - first) * tickMs)})`;
	}

	/**
	 * @param {number} cell
	 * @param {boolean} extend
	 */
	choose(cell, extend) {
		this.cursor = cell;
		if (!extend || !this.span) this.anchor = cell;
		this.span = this.ticksOfCells(this.anchor, cell);
		this.draw();
	}

	clear() {
		this.span = null;
		this.draw();
		this.onChange();
	}

	/**
	 * @param {number} cells
	 * @param {boolean} extend
	 */
	step(cells, extend) {
		this.choose(this.clamp((this.span ? this.cursor : -1) + cells), extend);
		this.onChange();
	}

	/** @param {PointerEvent} event */
	onPress(event) {
		this.pressedLane = this.labelAt(event);
		if (event.button !== 0 || event.offsetX < LANE_LABEL_WIDTH) return;
		this.isDragging = true;
		this.canvas.setPointerCapture(event.pointerId);
		this.choose(this.cellAt(event), event.shiftKey);
	}

	/** @param {PointerEvent} event */
	onMove(event) {
		const isOnCells = this.isDragging || event.offsetX >= LANE_LABEL_WIDTH;
		const lane = isOnCells ? undefined : this.labelAt(event);
		const cell = this.cellAt(event);

		if (this.isDragging) this.choose(cell, true);
		this.canvas.style.cursor = isOnCells ? "" : lane ? "pointer" : "default";
		if (isOnCells) showTooltip(event, this.describeCells(this.isDragging ? this.anchor : cell, cell));
		else if (lane) showTooltip(event, [element("strong", "", lane.name),
			element("span", "", "Click to show only this, and again to show all")]);
		else hideTooltip();
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	describeCells(from, to) {
		const { profile } = this;
		const range = this.ticksOfCells(from, to);
		const sumOf = (/** @type {Float64Array} */ values) =>
			values.subarray(Math.min(from, to), Math.max(from, to) + 1).reduce((sum, each) => sum + each);
		const lines = this.lanes.flatMap(({ name, cells, waits }) => {
			const live = cells[Math.max(from, to)];
			if (profile.heapChanges.length)
				return live ? [`${name}: ${formatAmount(profile, live)} live`] : [];

			const [amount, waited] = [sumOf(cells), sumOf(waits)];
			const offCpu = waited ? `, ${formatShare(waited, amount)} of it off a CPU` : "";
			return amount ? [`${name}: ${formatAmount(profile, amount)}${offCpu}`] : [];
		});
		const spans = profile.spans.filter(({ startMs, endMs }) =>
			startMs < this.timeOf(range.end) && endMs > this.timeOf(range.first));

		if (lines.length === 0) lines.push(spans.length ? "No samples" : "Sampling was off");
		if (profile.heapChanges.length) lines.push("Drag to see what was allocated then, and never freed");
		if (spans.some((span) => span.lost)) lines.push("Samples were lost around this time");
		return [element("strong", "", this.describe(range)),
			...lines.map((line) => element("span", "", line))];
	}
}
