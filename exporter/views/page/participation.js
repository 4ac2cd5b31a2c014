/* Critical participation over time, beside each group's plain share of the time. */
import { clock, meets } from "./address.js";
import { addTip, byId, clipped, element, onWidth, report, setChildren, tableRow } from "./dom.js";
import { counted, duration, percent } from "./format.js";
import { drawBox, fillOf, freshCanvas, shareBar, swatch, THEME } from "./paint.js";

/** @typedef {{ name: string, fill: Fill, critical: number, time: number, windows: Map<number, number> }} Group */

const CHART = { height: 280, left: 40, top: 8, bottom: 258 };
const MOST_GROUPS = 8;
const OTHERS_FILL = { colour: THEME.rule, hatch: 0 };

/** For all that is not one of our activities, so that it is never taken for one. @type {Fill[]} */
const GROUP_FILLS = [
	"#4c78a8",
	"#f2a65a",
	"#72b7b2",
	"#b279a2",
	"#9d755d",
	"#bab0ac",
	"#88c070",
	"#e88a8a",
].map((colour, i) => ({ colour, hatch: [0, 3, 4, 5, 1, 9, 8, 7][i] }));

/** @type {Participation[]} */
let inRange = [];
/** @type {number[]} */
let windowStarts = [];
let grouping = "activity";
/** @type {Group[]} */
let chartGroups = [];

/** @param {number} start */
function windowIndex(start) {
	return Math.round((start - windowStarts[0]) / report.summary.window_ns);
}

/** @param {Participation[]} entries @param {(name: string) => string} rename */
function sumGroups(entries, rename) {
	/** @type {Map<string, Group>} */
	const groups = new Map();
	for (const entry of entries) {
		const name = rename(entry.group);
		const group = groups.get(name) ?? {
			name,
			fill: OTHERS_FILL,
			critical: 0,
			time: 0,
			windows: new Map(),
		};
		const index = windowIndex(entry.window_start_ns);
		group.critical += entry.participation / windowStarts.length;
		group.time += entry.time_share;
		group.windows.set(index, (group.windows.get(index) ?? 0) + entry.participation);
		groups.set(name, group);
	}
	return [...groups.values()].sort((a, b) => b.critical - a.critical);
}

/** The most critical groups, and the rest as one. @param {string} groupBy */
function groupsBy(groupBy) {
	const entries = inRange.filter((entry) => entry.group_by === groupBy);
	const named = sumGroups(entries, (name) => name).slice(0, MOST_GROUPS);
	const rest = entries.filter((entry) => !named.some(({ name }) => name === entry.group));
	for (const [i, group] of named.entries())
		group.fill = (groupBy === "activity" && fillOf(group.name)) || GROUP_FILLS[i];
	return [...named, ...sumGroups(rest, () => "all others")];
}

/** One column for each window, or for several where there are more windows than room. */
function chartColumns() {
	const windows = windowIndex(windowStarts[windowStarts.length - 1]) + 1;
	const room = byId("chart").clientWidth - CHART.left - 30;
	const each = Math.ceil(windows / Math.max(room / 3, 1));
	const count = Math.ceil(windows / each);
	const shares = chartGroups.map(() => new Float64Array(count));
	const present = new Float64Array(count);
	for (const start of windowStarts) present[Math.floor(windowIndex(start) / each)]++;
	for (const [i, group] of chartGroups.entries()) {
		for (const [index, share] of group.windows) {
			const column = Math.floor(index / each);
			shares[i][column] += share / present[column];
		}
	}
	return { count, width: room / count, nanos: each * report.summary.window_ns, shares };
}

function drawChart() {
	const { context } = freshCanvas("chart", CHART.height);
	if (!windowStarts.length) return;
	const { count, width, nanos, shares } = chartColumns();
	const full = CHART.bottom - CHART.top;
	for (let column = 0; column < count; column++) {
		const x = CHART.left + column * width;
		let y = CHART.bottom;
		for (const [i, { fill, name }] of chartGroups.entries()) {
			const height = full * shares[i][column];
			y -= height;
			drawBox(context, fill, width > 70 ? name : "", { x, y, width, height });
		}
		context.fillStyle = THEME.faint;
		if (column % Math.ceil(90 / width) || (count - column) * width < 60) continue;
		context.fillRect(x, CHART.bottom, 1, 16);
		context.fillText(
			clock(windowStarts[0] + column * nanos, nanos < 1e9 ? 2 : 0),
			x + 4,
			CHART.bottom + 12,
		);
	}
	context.textAlign = "right";
	for (const share of [0, 0.5, 1])
		context.fillText(percent(share), CHART.left - 6, CHART.bottom - full * share);
}

/** @param {string} groupBy */
function showGroups(groupBy) {
	grouping = groupBy;
	chartGroups = groupsBy(groupBy);
	const allTime = chartGroups.reduce((sum, group) => sum + group.time, 0) || 1;
	const rows = chartGroups.map(({ name, fill, critical, time }) =>
		tableRow(
			element("span", "tag", swatch(fill), clipped(name)),
			shareBar(fill, critical),
			shareBar(fill, time / allTime),
		),
	);
	setChildren(byId("groups"), ...rows);
	for (const button of document.querySelectorAll("[data-group]")) {
		button.setAttribute("aria-pressed", String(button.getAttribute("data-group") === groupBy));
	}
	if (byId("chart").clientWidth) drawChart();
}

/** @param {MouseEvent} event */
function describeColumn({ offsetX }) {
	if (!windowStarts.length) return undefined;
	const { count, width, nanos, shares } = chartColumns();
	const column = Math.floor((offsetX - CHART.left) / width);
	if (column < 0 || column >= count) return undefined;
	const parts = chartGroups.map(({ name }, i) =>
		shares[i][column] ? `${percent(shares[i][column])} ${name}` : "",
	);
	return [`${duration(nanos)} from ${clock(windowStarts[0] + column * nanos, 3)}`, ...parts];
}

/** @param {Stretch | undefined} range */
export function showParticipation(range) {
	const { participation, window_ns } = report.summary;
	inRange = participation.filter((each) =>
		meets(range, each.window_start_ns, each.window_start_ns + window_ns),
	);
	windowStarts = [...new Set(inRange.map((entry) => entry.window_start_ns))];
	setChildren(
		byId("windows"),
		`${counted(windowStarts.length, "window")} of ${duration(report.summary.window_ns)}`,
	);
	showGroups(grouping);
}

export function startParticipation() {
	byId("participation-tab").hidden = !report.summary.participation.length;
	for (const button of document.querySelectorAll("[data-group]")) {
		button.addEventListener("click", () => showGroups(button.getAttribute("data-group") ?? ""));
	}
	onWidth(byId("chart"), drawChart);
	addTip(byId("chart"), describeColumn);
}
