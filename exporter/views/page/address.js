/* All that the reader has chosen is in the address, so that Back, reload and links keep it. */
import { report } from "./dom.js";

/** @returns {Choices} */
export function choices() {
	const words = new URLSearchParams(location.hash.slice(1));
	const time = (/** @type {string} */ name) =>
		report.summary.start_ns + 1e9 * Number.parseFloat(words.get(name) ?? "");
	const range = { start: time("from"), end: time("to") };
	return {
		tab: [...words.keys()][0] ?? "",
		request: words.get("request") ?? "",
		range: range.start < range.end ? range : undefined,
		filter: words.get("filter") ?? "",
		sort: words.get("sort") ?? "-duration",
	};
}

/** The address, with these choices changed. @param {Partial<Choices>} changes */
export function addressWith(changes) {
	const { tab, request, range, filter, sort } = { ...choices(), ...changes };
	const seconds = (/** @type {number} */ time) =>
		((time - report.summary.start_ns) / 1e9).toFixed(4);
	const words = new URLSearchParams([[tab || "request", ""]]);
	if (request) words.set("request", request);
	if (range) words.set("from", seconds(range.start));
	if (range) words.set("to", seconds(range.end));
	if (filter) words.set("filter", filter);
	if (sort !== "-duration") words.set("sort", sort);
	return `#${words.toString().replace(/=(&|$)/, "$1")}`;
}

/** Whether that time meets the chosen range, if there is one. @param {Stretch | undefined} range @param {number} start @param {number} end */
export function meets(range, start, end) {
	return !range || (end >= range.start && start <= range.end);
}

/** @param {Stretch | undefined} range */
export function requestsIn(range) {
	return report.requests.filter((each) =>
		meets(range, each.start_ns, each.start_ns + each.duration_ns),
	);
}

/** By the clock of the host that wrote the page. @param {number} time */
export function clock(time, decimals = 0) {
	return dateOf(time).slice(11, 19 + (decimals && decimals + 1));
}

/** @param {number} time */
export function dateOf(time) {
	return new Date((time + report.utc_offset_ns) / 1e6).toISOString();
}
