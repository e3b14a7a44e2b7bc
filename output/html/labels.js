/* Shortens names to fit, and keeps the part that tells one from the next. */
"use strict";

/**
 * Outer packages and namespaces say the least, so they are the first to go.
 * @param {Ruler} ruler
 * @param {string} name
 * @param {number} width
 */
function shortenName(ruler, name, width) {
	const qualifier = /^(?:[\w.-]+\/|\w+::)/;
	let rest = name;

	if (ruler.widthOf(name) <= width) return name;
	while (qualifier.test(rest)) {
		rest = rest.replace(qualifier, "");
		if (ruler.widthOf(`…${rest}`) <= width) return `…${rest}`;
	}
	return ruler.fit(rest, width);
}

/**
 * A path with more and more of its folders: "a.c", "lib/a.c", "/src/lib/a.c". Any other word has
 * only itself.
 * @param {string} word
 */
function endingsOf(word) {
	const parts = word.startsWith("-") ? [word] : word.split("/");
	return parts.map((_, i) => parts.slice(-i - 1).join("/")).filter(Boolean);
}

/**
 * Puts one "…" for each run of words that were left out, but for a run at the start.
 * @param {string[]} words Empty where left out.
 */
function joinKept(words) {
	return words.map((word, i) => word || (words[i - 1] ? "…" : "")).filter(Boolean).join(" ");
}

/**
 * @param {Profile} profile
 * @param {number} node
 */
function childNames({ funcs, nodes }, node) {
	const names = new Set();
	for (let child = node + 1; child < nodes.end[node]; child = nodes.end[child])
		names.add(funcs[nodes.func[child]].name);
	return [...names];
}

/** A compiler's command also names its outputs, often before its input. */
const SOURCE_FILE = /\.(c|cc|cpp|cxx|m|mm|s|rs|go|zig|swift|f|f90|java|kt|scala|py|js|ts|rb|php|sh)$/i;

/**
 * How little a word says among equally rare ones.
 * @param {string} word
 */
function dullnessOf(word) {
	if (word.startsWith("-")) return 2;
	return SOURCE_FILE.test(word) ? 0 : 1;
}

class Labels {
	/** @param {Profile} profile */
	constructor(profile) {
		const { funcs, nodes, rootsTitle } = profile;

		this.funcs = funcs;
		/** @type {Map<number, string[]>} The words of each function that is a command line. */
		this.commands = new Map();
		/** @type {Map<string, number>} By a program and a word's ending: how many commands have both. */
		this.uses = new Map();
		/** @type {Map<number, string>} For each function that is a PID, the names of its process. */
		this.processes = new Map();

		for (let root = 1; root < nodes.count; root = nodes.end[root]) {
			const { name } = funcs[nodes.func[root]];
			if (/^pid:\d+$/.test(name))
				this.processes.set(nodes.func[root], childNames(profile, root).join(", "));
			// Folded text and comparisons do not say what their roots are, but a flag gives it away.
			if ((rootsTitle === "Commands" ? /\S/ : / -[\w-]/).test(name))
				this.commands.set(nodes.func[root], name.split(" ").filter(Boolean));
		}
		for (const words of this.commands.values())
			for (const ending of new Set(words.flatMap(endingsOf)))
				this.uses.set(`${words[0]} ${ending}`, this.usesOf(words[0], ending) + 1);
	}

	/**
	 * @param {string} program
	 * @param {string} ending
	 */
	usesOf(program, ending) {
		return this.uses.get(`${program} ${ending}`) || 0;
	}

	/**
	 * The words that tell a command from the other runs of its program, the most telling first: the
	 * rarest argument, the program, and the other arguments. Of equally rare ones a source file
	 * says most and a flag least, and a later one says less, as it tends to be the output.
	 * @param {string[]} words
	 */
	tellingWords(words) {
		const [program, ...others] = words.map((word, place) => {
			const uses = this.usesOf(words[0], word);
			// A path keeps only the folders that it needs to differ from the others.
			const text = endingsOf(word).find((ending) => this.usesOf(words[0], ending) === uses) || word;
			return { place, uses, text, dullness: dullnessOf(word) };
		});
		const telling = others.filter(({ uses }) => uses < program.uses || program.uses === 1)
			.sort((a, b) => a.uses - b.uses || a.dullness - b.dullness || a.place - b.place);

		return [...telling.slice(0, 1), program, ...telling.slice(1)]
			.filter(({ text }, i, all) => all.findIndex((other) => other.text === text) === i);
	}

	/**
	 * @param {Ruler} ruler
	 * @param {string[]} words
	 * @param {number} width
	 */
	fitCommand(ruler, words, width) {
		const telling = this.tellingWords(words);
		const kept = words.map(() => "");
		let label = "";

		for (const { place, text } of telling) {
			kept[place] = text;
			if (ruler.widthOf(joinKept(kept)) > width) break;
			label = joinKept(kept);
		}
		return label || ruler.fit(telling[0].text, width);
	}

	/**
	 * @param {Ruler} ruler
	 * @param {number} func
	 * @param {number} width
	 */
	fit(ruler, func, width) {
		const { name } = this.funcs[func];
		const words = this.commands.get(func);
		return words && ruler.widthOf(name) > width ? this.fitCommand(ruler, words, width)
			: shortenName(ruler, name, width);
	}
}
