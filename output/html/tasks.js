/* The filter by process and thread. */
"use strict";

const MOST_PIDS_OF_A_NAME = 30;

/**
 * Groups tasks by a key, the heaviest group first.
 * @param {Profile} profile
 * @param {(task: Task) => string} keyOf
 * @param {boolean[]} included By task.
 */
function rankTasks({ tasks, taskAmounts }, keyOf, included) {
	/** @type {Map<string, {key: string, amount: number, task: Task}>} */
	const groups = new Map();

	tasks.forEach((task, i) => {
		if (!included[i]) return;
		const key = keyOf(task);
		const group = groups.get(key) || { key, amount: 0, task };
		group.amount += taskAmounts[i];
		groups.set(key, group);
	});
	return Array.from(groups.values()).sort((a, b) => b.amount - a.amount);
}

/**
 * @typedef {object} Choice
 * @property {string} label
 * @property {string} name With `pid`, what the address knows it by.
 * @property {string} pid
 * @property {(task: Task) => boolean} accepts
 */

/**
 * @param {"process" | "thread"} field
 * @param {string} name
 * @returns {Choice}
 */
function choiceByName(field, name) {
	const label = name || "[unnamed]";
	return { label, name: label, pid: "", accepts: (task) => task[field] === name };
}

class TaskMenu {
	/**
	 * @param {string} id
	 * @param {string} allLabel
	 */
	constructor(id, allLabel) {
		this.select = /** @type {HTMLSelectElement} */ (byId(id));
		/** @type {Choice} */
		this.all = { label: allLabel, name: "", pid: "", accepts: () => true };
		this.choices = [this.all];
	}

	/** @param {Choice[]} choices */
	offer(choices) {
		this.choices = [this.all, ...choices];
		this.select.replaceChildren();
		for (const { label } of this.choices) this.select.append(new Option(label));
	}

	get chosen() {
		return this.choices[Math.max(this.select.selectedIndex, 0)];
	}

	/**
	 * Chooses all if there is no such choice.
	 * @param {string} name
	 * @param {string} pid
	 */
	choose(name, pid = "") {
		const index = this.choices.findIndex((choice) => choice.name === name && choice.pid === pid);
		this.select.selectedIndex = Math.max(index, 0);
	}
}

class TaskFilter {
	/**
	 * @param {Profile} profile
	 * @param {() => void} onChange
	 */
	constructor(profile, onChange) {
		this.profile = profile;
		this.onChange = onChange;
		this.processes = new TaskMenu("process", "All processes");
		this.threads = new TaskMenu("thread", "All threads");
		this.offerProcesses();
		this.offerThreads();
		this.processes.select.hidden = !profile.tasks.some((task) => task.process);
		this.threads.select.hidden = !profile.tasks.some((task) => task.thread);
		this.threads.select.addEventListener("change", onChange);
		this.processes.select.addEventListener("change", () => {
			this.offerThreads();
			onChange();
		});
	}

	/** Each name, and under a name that several processes have, the heaviest of those. */
	offerProcesses() {
		const { profile } = this;
		const all = profile.tasks.map(() => true);
		const names = rankTasks(profile, (task) => task.process, all);
		const pidsOfName = new Map(names.map(({ key }) => [key, /** @type {number[]} */ ([])]));

		for (const { task } of rankTasks(profile, (each) => `${each.pid} ${each.process}`, all))
			/** @type {number[]} */ (pidsOfName.get(task.process)).push(task.pid);
		this.processes.offer(Array.from(pidsOfName).flatMap(([name, pids]) => [
			choiceByName("process", name),
			...pids.slice(0, pids.length > 1 ? MOST_PIDS_OF_A_NAME : 0).map((pid) => ({
				...choiceByName("process", name),
				label: `\u2003${name}, PID ${pid}`,
				pid: String(pid),
				accepts: (/** @type {Task} */ task) => task.process === name && task.pid === pid,
			})),
		]));
	}

	offerThreads() {
		const included = this.profile.tasks.map(this.processes.chosen.accepts);
		const names = rankTasks(this.profile, (task) => task.thread, included);
		this.threads.offer(names.map(({ key }) => choiceByName("thread", key)));
	}

	view() {
		const { name, pid } = this.processes.chosen;
		return { process: name, pid, thread: this.threads.chosen.name };
	}

	/** @param {{process: string, pid: string, thread: string}} view */
	restore({ process, pid, thread }) {
		this.processes.choose(process, pid);
		this.offerThreads();
		this.threads.choose(thread);
	}

	/**
	 * Shows only the tasks of a timeline's lane. If they are all that is shown, it takes back the
	 * last filter instead.
	 * @param {Lane} lane
	 */
	toggle({ field, name }) {
		const view = this.view();

		if (field === "thread" && this.threads.choices.length > 2 && !view.thread) view.thread = name;
		else if (field === "process" && !view.process) view.process = name;
		else if (view.thread) view.thread = "";
		else view.process = view.pid = "";
		this.restore(view);
		this.onChange();
	}

	/** By task. */
	shown() {
		const [process, thread] = [this.processes.chosen, this.threads.chosen];
		return this.profile.tasks.map((task) => process.accepts(task) && thread.accepts(task));
	}
}
