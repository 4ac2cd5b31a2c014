/* The open request: what it was, where its time went, and its timeline. */
import { clock } from "./address.js";
import { byId, clipped, detailOf, element, report, setChildren, tableRow } from "./dom.js";
import { duration, joined, shortName } from "./format.js";
import { doubtsOf } from "./list.js";
import { activityTag, FILLS, shareBar, swatch } from "./paint.js";
import { buildScene, FOREIGN_FILL, stepPlace, WAITING_FILL } from "./rows.js";
import { showScene, zoomToStep } from "./timeline.js";

const MOST_PLACES = 3;

/** The path's time by activity, thread and place, the largest first. @param {Detail} detail */
function placesOf(detail) {
	/** @type {Map<string, { nanos: number, longest: Step }>} */
	const places = new Map();
	for (const step of detail.steps) {
		const key = [step[2], step[3], stepPlace(detail, step)].join();
		const { nanos, longest } = places.get(key) ?? { nanos: 0, longest: step };
		places.set(key, { nanos: nanos + step[1], longest: step[1] > longest[1] ? step : longest });
	}
	return [...places.values()].sort((a, b) => b.nanos - a.nanos);
}

/** @param {Detail} detail @param {number} total */
function showPlaces(detail, total) {
	const notable = placesOf(detail).filter(({ nanos }) => nanos > total / 100);
	const rows = notable.slice(0, MOST_PLACES).map(({ nanos, longest }) => {
		const [start, , track, activity] = longest;
		const { process, name } = detail.tracks[track];
		const row = tableRow(
			shareBar(FILLS[activity], nanos / total),
			duration(nanos),
			activityTag(report.activities[activity].name),
			clipped(joined([joined([process, name], " "), stepPlace(detail, longest)])),
		);
		row.addEventListener("click", () => zoomToStep(start));
		return row;
	});
	setChildren(byId("places"), ...rows);
}

/** Only what this request shows. @param {Scene} scene */
function showLegend(scene) {
	const used = new Set(scene.rows.flatMap((row) => row.boxes.map((box) => box.fill)));
	const fills = [
		...FILLS.map((fill, i) => ({ fill, name: report.activities[i].name })),
		{ fill: WAITING_FILL, name: "blocked, off the path" },
		{ fill: FOREIGN_FILL, name: "not this request's call" },
	].filter(({ fill }) => used.has(fill));
	const arrows = ["wake-up", "hand-off", "message"].filter((_, kind) =>
		scene.arrows.some((arrow) => arrow.kind === kind),
	);
	setChildren(
		byId("legend"),
		...fills.map(({ fill, name }) => element("span", "tag", swatch(fill), name)),
		...arrows.map((name) => element("span", "tag", element("span", `arrow ${name}`), name)),
	);
}

/** @type {Listed | undefined} */
let wanted;

/** @param {Listed} request */
export async function openRequest(request) {
	if (request === wanted) return;
	wanted = request;
	const detail = await detailOf(request);
	if (request !== wanted) return;
	const scene = buildScene(detail, request.duration_ns);
	setChildren(
		byId("request-name"),
		`${request.title ?? shortName(request.name)}, ${duration(request.duration_ns)} from ${clock(request.start_ns, 3)}`,
		element("span", "doubt", doubtsOf(request)),
	);
	setChildren(byId("request-link"), request.trace_id);
	byId("request-link").setAttribute("href", `#request=${request.trace_id}`);
	setChildren(byId("request-summary"), request.summary ?? "");
	setChildren(byId("request-attributes"), request.attributes.split("\n").join(" · "));
	showPlaces(detail, request.duration_ns);
	showLegend(scene);
	showScene(scene);
}
