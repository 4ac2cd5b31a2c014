/* Numbers and names in words, as the terminal writes them. */

/** @param {number} nanos */
export function duration(nanos, digits = 3) {
	const units = ["ns", "µs", "ms", "s"];
	let value = nanos;
	let unit = 0;
	for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++) value /= 1000;
	const text =
		unit === 0 || Math.abs(value) >= 999.5 ? value.toFixed(0) : value.toPrecision(digits);
	return `${text} ${units[unit]}`;
}

/** @param {number} share */
export function percent(share) {
	return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** @param {number} amount @param {string} noun */
export function counted(amount, noun) {
	return `${amount.toLocaleString("en-US")} ${noun}${amount === 1 ? "" : "s"}`;
}

/** A function without its namespaces. @param {string} name */
export function shortName(name) {
	return /[<(]/.test(name) ? name : name.split("::").slice(-2).join("::");
}

/** Shows control and direction characters as escapes. @param {string} text */
export function printable(text) {
	return text.replace(/[\p{Cc}\p{Cf}]/gu, (character) => {
		const code = character.codePointAt(0) ?? 0;
		return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
	});
}

/** @param {(string | null | false)[]} parts */
export function joined(parts, separator = " · ") {
	return [...new Set(parts.filter(Boolean))].join(separator);
}

/** @type {Record<string, string>} */
export const MEANINGS = {
	cpu: "running on a CPU",
	runqueue: "waiting for a CPU",
	throttled: "held back by a cgroup's limit",
	disk: "waiting for a disk",
	network: "waiting for the network",
	sleep: "sleeping on a timer",
	memory: "waiting for memory",
	stopped: "stopped",
	peer: "waiting for an untraced task",
	unknown: "in ways that were not seen",
};
