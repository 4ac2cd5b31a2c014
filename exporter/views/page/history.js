/* Latency over clock time, with the incidents. Picking one, or dragging, narrows the whole page. */
import { addressWith, choices, clock, meets } from "./address.js";
import { addTip, byId, element, onWidth, report, setChildren, tableRow } from "./dom.js";
import { counted, duration, joined, MEANINGS } from "./format.js";
import { activityTag, FILLS, fitted, freshCanvas, paintOf, THEME } from "./paint.js";

const HISTORY = { height: 170, left: 52, right: 12, top: 22, bottom: 148 };
const CLOCK_STEPS = [0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600, 21600, 86400];

/** @param {Incident} incident */
export function endOf(incident) {
	return incident.end_ns ?? report.summary.start_ns + report.summary.elapsed_ns;
}

/** The earliest first, as they are numbered. */
export const INCIDENTS = [...report.summary.incidents].sort((a, b) => a.start_ns - b.start_ns);
const WHOLE = {
	start: Math.min(report.summary.start_ns, report.first_slice_ns || Infinity),
	end: Math.max(
		report.summary.start_ns + report.summary.elapsed_ns,
		report.first_slice_ns + report.slices.length * report.slice_ns,
		...INCIDENTS.map(endOf),
	),
};
/** @type {Stretch | undefined} */
let dragged;

/** @param {number} time */
function historyX(time) {
	const room = byId("history").clientWidth - HISTORY.left - HISTORY.right;
	return HISTORY.left + (room * (time - WHOLE.start)) / (WHOLE.end - WHOLE.start || 1);
}

/** @param {number} x */
function timeAt(x) {
	const part = (x - HISTORY.left) / (historyX(WHOLE.end) - HISTORY.left);
	return WHOLE.start + Math.min(Math.max(part, 0), 1) * (WHOLE.end - WHOLE.start);
}

const LOWEST = 10 ** Math.floor(Math.log10(Math.max(report.summary.latency.p50_ns, 10) / 2));
const HIGHEST = Math.max(1.3 * report.summary.latency.max_ns, 10 * LOWEST);

/** @param {number} nanos */
function historyY(nanos) {
	const part = Math.log(Math.max(nanos, LOWEST) / LOWEST) / Math.log(HIGHEST / LOWEST);
	return HISTORY.bottom - part * (HISTORY.bottom - HISTORY.top);
}

/** @param {CanvasRenderingContext2D} context @param {number} width */
function drawHistoryAxes(context, width) {
	const least = (timeAt(HISTORY.left + 100) - WHOLE.start) / 1e9;
	const step =
		1e9 * (CLOCK_STEPS.find((each) => each >= least) ?? 86400 * Math.ceil(least / 86400));
	const stride = historyY(LOWEST) - historyY(10 * LOWEST) < 15 ? 100 : 10;
	context.textAlign = "right";
	for (let nanos = LOWEST; nanos < HIGHEST; nanos *= stride) {
		context.fillStyle = THEME.rule;
		context.fillRect(HISTORY.left, historyY(nanos), width - HISTORY.left - HISTORY.right, 1);
		context.fillStyle = THEME.faint;
		context.fillText(duration(nanos).replace(/\.0+/, ""), HISTORY.left - 6, historyY(nanos));
	}
	context.textAlign = "center";
	for (let i = Math.ceil(WHOLE.start / step); historyX(i * step) < width - 36; i++) {
		context.fillRect(historyX(i * step), HISTORY.bottom, 1, 5);
		context.fillText(
			clock(i * step + 1e5, step < 1e9 ? 2 : 0),
			historyX(i * step),
			HISTORY.bottom + 14,
		);
	}
	context.textAlign = "left";
}

/** @param {CanvasRenderingContext2D} context */
function drawIncidentBands(context) {
	let free = 0;
	for (const [i, incident] of INCIDENTS.entries()) {
		const x = historyX(incident.start_ns);
		const width = Math.max(historyX(endOf(incident)) - x, 3);
		const room = historyX(INCIDENTS[i + 1]?.start_ns ?? WHOLE.end) - x + 8;
		const label = fitted(context, `${i + 1}  ${incident.cause}`, room - 14) || String(i + 1);
		context.fillStyle = THEME.alarm;
		context.fillRect(x, 0, width, HISTORY.bottom);
		context.fillStyle = THEME.ink;
		if (x < free) continue;
		context.fillText(label, x + 2, 10);
		free = x + context.measureText(label).width + 6;
	}
}

function drawHistory() {
	if (!byId("history").clientWidth) return;
	const { context, width } = freshCanvas("history", HISTORY.height);
	const range = dragged ?? choices().range;
	drawIncidentBands(context);
	drawHistoryAxes(context, width);
	for (const [i, [max, activity, , octaves]] of report.slices.entries()) {
		const x = historyX(report.first_slice_ns + i * report.slice_ns);
		const wide = historyX(WHOLE.start + report.slice_ns) - HISTORY.left;
		const top = Math.min(historyY(max), HISTORY.bottom - 2);
		context.fillStyle = wide < 4 ? FILLS[activity].colour : paintOf(FILLS[activity]).pattern;
		if (octaves.length) context.fillRect(x, top, Math.max(wide - 0.3, 1.5), HISTORY.bottom - top);
	}
	if (!range) return;
	const [from, to] = [range.start, range.end].map(historyX).sort((a, b) => a - b);
	context.fillStyle = `${THEME.paper}b0`;
	context.fillRect(HISTORY.left, 0, from - HISTORY.left, HISTORY.bottom);
	context.fillRect(to, 0, width - to, HISTORY.bottom);
	context.strokeStyle = THEME.ink;
	context.strokeRect(from, 0.5, to - from, HISTORY.bottom);
}

/** @param {Incident} incident */
export function sizeOf(incident) {
	if (incident.stuck) return `${counted(incident.stuck, "request")} still stuck at the end`;
	if (!incident.requests) return "no request saw it";
	return `${counted(incident.requests, "slow request")}, up to ${duration(incident.worst_ns)}`;
}

/** @param {Incident} incident */
function pickIncident(incident) {
	const known = report.requests.find((each) => each.trace_id === incident.trace_id);
	const range = { start: incident.start_ns, end: endOf(incident) };
	location.assign(addressWith({ range, request: known?.trace_id ?? "" }));
}

/** @param {Stretch | undefined} range */
export function showHistory(range) {
	const rows = INCIDENTS.map((incident, i) => {
		const again = incident.count > 1 && `one of ${incident.count} alike`;
		const row = tableRow(
			element("button", "", `${i + 1}`),
			clock(incident.start_ns),
			duration(endOf(incident) - incident.start_ns),
			activityTag(incident.cause),
			element("b", "", incident.headline),
			joined(
				[sizeOf(incident), again, !!incident.period_ns && `every ${duration(incident.period_ns)}`],
				", ",
			),
		);
		row.classList.toggle("open", !!range && meets(range, incident.start_ns, endOf(incident)));
		row.addEventListener("click", () => pickIncident(incident));
		return row;
	});
	setChildren(byId("incidents"), ...rows);
	byId("incident-list").hidden = !rows.length;
	byId("whole-run").hidden = !range;
	setChildren(byId("range"), range ? `${clock(range.start, 2)} to ${clock(range.end, 2)}` : "");
	drawHistory();
}

/** @param {MouseEvent} event */
function describeSlice({ offsetX, buttons }) {
	const index = Math.floor((timeAt(offsetX) - report.first_slice_ns) / report.slice_ns);
	const [max, activity, , octaves] = report.slices[index] ?? [0, 0, [], []];
	const count = octaves.reduce((sum, [, requests]) => sum + requests, 0);
	const slowest = `The slowest took ${duration(max)}, mostly ${MEANINGS[report.activities[activity].name]}.`;
	return buttons
		? undefined
		: [clock(timeAt(offsetX), 2), `${counted(count, "request")} began`, count ? slowest : ""];
}

/** @param {PointerEvent} event */
function endDrag({ offsetX }) {
	const [start, end] = [dragged?.start ?? 0, timeAt(offsetX)].sort((a, b) => a - b);
	const near = { start: timeAt(offsetX - 4), end: timeAt(offsetX + 4) };
	const incident = INCIDENTS.find((each) => meets(near, each.start_ns, endOf(each)));
	if (!dragged) return;
	dragged = undefined;
	if (historyX(end) - historyX(start) > 4)
		location.assign(addressWith({ range: { start, end }, request: "" }));
	else if (incident) pickIncident(incident);
	drawHistory();
}

export function startHistory() {
	const canvas = byId("history");
	const used = new Set(report.slices.filter((slice) => slice[3].length).map((slice) => slice[1]));
	byId("history-card").hidden = !report.slices.length && !INCIDENTS.length;
	setChildren(
		byId("history-legend"),
		...[...used].sort().map((each) => activityTag(report.activities[each].name)),
	);
	onWidth(canvas, drawHistory);
	addTip(canvas, describeSlice);
	canvas.addEventListener("pointerdown", (event) => {
		canvas.setPointerCapture(event.pointerId);
		dragged = { start: timeAt(event.offsetX), end: timeAt(event.offsetX) };
	});
	canvas.addEventListener("pointermove", (event) => {
		if (!dragged) return;
		dragged.end = timeAt(event.offsetX);
		drawHistory();
	});
	canvas.addEventListener("pointerup", endDrag);
	byId("whole-run").addEventListener("click", () =>
		location.assign(addressWith({ range: undefined })),
	);
}
