/* Starts each part, and shows what the address says. */
import { addressWith, choices, requestsIn } from "./address.js";
import { byId, report } from "./dom.js";
import { FLAME_KEYS, showFlame, startFlame } from "./flame.js";
import { showHistory, startHistory } from "./history.js";
import { markListed, moveInList, showList, startList } from "./list.js";
import { showOverview, startOverview } from "./overview.js";
import { showParticipation, startParticipation } from "./participation.js";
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
/** @type {Choices | undefined} */
let shown;

/** @param {Choices} chosen @param {boolean} isAsked */
async function showRequest({ request: id, range }, isAsked) {
	const request = id
		? report.requests.find((each) => each.trace_id === id)
		: requestsIn(range).sort((a, b) => b.duration_ns - a.duration_ns)[0];
	byId("no-such-request").hidden = !id || !!request;
	byId("request-card").hidden = !request;
	if (!request || openTab !== "request") return;
	markListed(request);
	await openRequest(request);
	if (isAsked) byId("list-card").scrollIntoView();
}

async function followAddress() {
	const [before, chosen] = [shown, choices()];
	const onlyParticipation = !report.requests.length && report.summary.participation.length > 0;
	const hasMoved = !before || JSON.stringify(before.range) !== JSON.stringify(chosen.range);
	shown = chosen;
	document.body.ariaBusy = "true";
	openTab = Object.hasOwn(TABS, chosen.tab)
		? chosen.tab
		: onlyParticipation
			? "participation"
			: "request";
	for (const tab of Object.keys(TABS)) {
		byId(`${tab}-view`).hidden = tab !== openTab;
		byId(`${tab}-tab`).setAttribute("aria-current", String(tab === openTab));
		byId(`${tab}-tab`).setAttribute("href", addressWith({ tab }));
	}
	byId("tip").hidden = true;
	if (hasMoved)
		for (const show of [showHistory, showOverview, showParticipation]) show(chosen.range);
	if (hasMoved || before.filter !== chosen.filter || before.sort !== chosen.sort) showList(chosen);
	if (openTab === "flame") await showFlame(chosen.range);
	/* Back may have been pressed again meanwhile. */
	if (shown !== chosen) return;
	/* Picking an incident opens its request too, but the reader is still looking at the top. */
	await showRequest(
		chosen,
		!!chosen.request && (before ? !hasMoved && before.request !== chosen.request : !chosen.range),
	);
	if (shown === chosen) document.body.ariaBusy = "false";
}

/** @param {number} nanos */
function openNearest(nanos) {
	const distance = (/** @type {Listed} */ request) => Math.abs(request.duration_ns - nanos);
	const [nearest] = requestsIn(choices().range).sort((a, b) => distance(a) - distance(b));
	if (nearest) location.assign(addressWith({ request: nearest.trace_id }));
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

history.scrollRestoration = "manual";
byId("diagram").append(/** @type {HTMLTemplateElement} */ (byId("diagram-source")).content);
byId("diagram").addEventListener("click", () => byId("diagram").classList.toggle("fitted"));
startHistory();
startOverview(openNearest);
startList();
startTimeline();
startFlame();
startParticipation();
addEventListener("hashchange", followAddress);
addEventListener("keydown", onKey);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => location.reload());
followAddress();
