/* Starts each part, and follows the address: #request=ID, #path, #flame or #participation. */
import { byId, report } from "./dom.js";
import { FLAME_KEYS, startFlame } from "./flame.js";
import { moveInList, startList } from "./list.js";
import { startOverview } from "./overview.js";
import { startParticipation } from "./participation.js";
import { openRequest } from "./request.js";
import { startTimeline, TIMELINE_KEYS } from "./timeline.js";

/** @type {Record<string, Record<string, () => void>>} Each tab, and its keys. */
const TABS = {
	request: {
		...TIMELINE_KEYS,
		j: () => moveInList(1),
		k: () => moveInList(-1),
		"/": () => byId("filter").focus(),
	},
	path: {},
	flame: FLAME_KEYS,
	participation: {},
};

let openTab = "request";
let openIndex = -1;

function followAddress() {
	const [name, id] = location.hash.slice(1).split("=");
	const onlyParticipation = !report.requests.length && report.summary.participation.length > 0;
	openTab = Object.hasOwn(TABS, name) ? name : onlyParticipation ? "participation" : "request";
	for (const tab of Object.keys(TABS)) {
		byId(`${tab}-view`).hidden = tab !== openTab;
		byId(`${tab}-tab`).setAttribute("aria-current", String(tab === openTab));
	}
	byId("tip").hidden = true;
	const index = id
		? report.requests.findIndex((request) => request.trace_id === id)
		: Math.max(openIndex, 0);
	byId("no-such-request").hidden = index >= 0;
	byId("list-card").hidden = !report.requests.length;
	byId("request-card").hidden = !report.requests[index];
	if (openTab !== "request" || !report.requests[index] || index === openIndex) return;
	openIndex = index;
	openRequest(index);
}

/** @param {number} nanos */
function openNearest(nanos) {
	const distance = (/** @type {Listed} */ request) => Math.abs(request.duration_ns - nanos);
	const [nearest] = [...report.requests].sort((a, b) => distance(a) - distance(b));
	if (nearest) location.assign(`#request=${nearest.trace_id}`);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
	if (event.target instanceof HTMLInputElement) {
		if (event.key === "Enter" || event.key === "Escape") event.target.blur();
		return;
	}
	const action = TABS[openTab][event.key];
	if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
	event.preventDefault();
	action();
}

byId("diagram").append(/** @type {HTMLTemplateElement} */ (byId("diagram-source")).content);
byId("diagram").addEventListener("click", () => byId("diagram").classList.toggle("fitted"));
startOverview(openNearest);
startList();
startTimeline();
startFlame();
startParticipation();
addEventListener("hashchange", followAddress);
addEventListener("keydown", onKey);
followAddress();
