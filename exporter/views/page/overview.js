/* What holds for every request in the range: the verdict, the histogram, and the causes. */
import { clock, dateOf, meets, requestsIn } from "./address.js";
import { addTip, byId, clipped, element, onWidth, report, setChildren, tableRow } from "./dom.js";
import { counted, duration, joined, MEANINGS, percent } from "./format.js";
import { endOf, INCIDENTS, sizeOf } from "./history.js";
import { culpritOf } from "./list.js";
import { activityTag, fillOf, freshCanvas, shareBar, THEME } from "./paint.js";

const MOST_CAUSES = 5;
const HISTOGRAM = { height: 150, top: 34, bottom: 130, margin: 26 };

let latency = report.summary.latency;

/** From the slices of time, whose buckets are coarser. @param {Slice[]} slices */
function latencyIn(slices) {
	/** @type {Map<number, number>} */
	const counts = new Map();
	for (const [octave, requests] of slices.flatMap((slice) => slice[3]))
		counts.set(octave, (counts.get(octave) ?? 0) + requests);
	const histogram = [...counts]
		.sort(([a], [b]) => a - b)
		.map(([octave, requests]) => ({ from_ns: 2 ** octave, to_ns: 2 ** (octave + 1), requests }));
	return { histogram, p50_ns: 0, p99_ns: 0, max_ns: Math.max(0, ...slices.map(([max]) => max)) };
}

/** Each activity's share is of all requests; its place is that of the slowest listed. @param {Slice[]} slices @param {Stretch} range */
function causesIn(slices, range) {
	const totals = report.activities.map((_, i) =>
		slices.reduce((sum, slice) => sum + slice[2][i], 0),
	);
	const all = totals.reduce((sum, total) => sum + total, 0) || 1;
	const slowest = requestsIn(range).sort((a, b) => b.duration_ns - a.duration_ns);
	return report.activities.map(({ name }, i) => {
		const led = slowest.find((request) => request.cause === name);
		const usual = report.summary.causes.filter((cause) => cause.activity === name);
		const typical = usual.reduce((sum, cause) => sum + cause.typical, 0);
		return { activity: name, place: led ? culpritOf(led) : "", typical, slowest: totals[i] / all };
	});
}

function showFacts() {
	const { description, requests, elapsed_ns, counters, coverage, host, start_ns } = report.summary;
	const when = start_ns > 0 && `${dateOf(start_ns).slice(0, 10)} ${clock(start_ns)} ${report.zone}`;
	const doubts = joined([
		counters.events_lost > 0 && `${counted(counters.events_lost, "event")} lost`,
		counters.stacks_lost > 0 && `${counted(counters.stacks_lost, "stack")} lost`,
		counters.requests_incomplete > 0 &&
			`${counted(counters.requests_incomplete, "request")} incomplete`,
		counters.requests_dropped > 0 && `${counted(counters.requests_dropped, "request")} dropped`,
		counters.requests_lost > 0 && `${counted(counters.requests_lost, "request")} lost`,
		counters.multiplexed_connections > 0 &&
			`${counted(counters.multiplexed_connections, "multiplexed connection")}, so these are stalls and guesses`,
		coverage < 0.995 && `calls probed ${percent(coverage)} of the time`,
	]);
	document.title = joined(["waitspan", host, when, description]);
	setChildren(byId("origin"), joined([host, when], ", "));
	setChildren(byId("subject"), clipped(description ?? ""));
	setChildren(
		byId("facts"),
		`${counted(requests, "request")}${elapsed_ns > 0 ? ` in ${duration(elapsed_ns)}` : ""} · `,
		element("span", doubts ? "doubt" : "", doubts || "no events lost"),
	);
}

/** @param {Incident} incident */
function gravity(incident) {
	return (
		(incident.end_ns === null ? 1e18 : 0) +
		(incident.worst_ns || endOf(incident) - incident.start_ns)
	);
}

/** @param {Stretch | undefined} range */
function showVerdict(range) {
	const { causes, requests } = report.summary;
	const met = INCIDENTS.filter((each) => meets(range, each.start_ns, endOf(each)));
	const [worst] = [...met].sort((a, b) => gravity(b) - gravity(a));
	const [usual] = [...causes].sort((a, b) => b.typical - a.typical);
	if (worst) {
		setChildren(
			byId("verdict"),
			met.length > 1 ? `${met.length} incidents. The worst, at ` : "At ",
			element("b", "", clock(worst.start_ns)),
			": ",
			element("mark", "", worst.headline),
			` (${sizeOf(worst)})`,
		);
	} else if (usual) {
		setChildren(
			byId("verdict"),
			element("b", "", range ? "No incident in this range. " : "No incidents. "),
			`A typical request took ${duration(report.summary.latency.p50_ns)}, `,
			`${percent(usual.typical)} of it ${MEANINGS[usual.activity]}${usual.place ? `: ${usual.place}` : ""}.`,
		);
	} else {
		setChildren(byId("verdict"), requests ? "No request spent any time." : "No request finished.");
	}
}

/** @param {Cause[]} causes @param {number} least @param {number} most */
function largestCauses(causes, least, most) {
	const weight = (/** @type {Cause} */ cause) => Math.max(cause.slowest, cause.typical);
	return causes
		.filter((cause) => weight(cause) >= least)
		.sort((a, b) => weight(b) - weight(a))
		.slice(0, most)
		.sort((a, b) => b.slowest - a.slowest);
}

/** The largest in either column; then any activity that is spread thinly over other places. @param {Cause[]} causes */
function showCauses(causes) {
	const named = largestCauses(causes, 0.01, MOST_CAUSES);
	const remainders = report.activities.map(({ name }) => {
		const rest = { activity: name, place: "(all other places)", typical: 0, slowest: 0 };
		for (const cause of causes.filter((one) => one.activity === name && !named.includes(one))) {
			rest.typical += cause.typical;
			rest.slowest += cause.slowest;
		}
		return rest;
	});
	const rows = [...named, ...largestCauses(remainders, 0.1, 3)].map(
		({ activity, place, typical, slowest }) => {
			const bars = [typical, slowest].map((share) => shareBar(fillOf(activity), share));
			return tableRow(activityTag(activity), clipped(place ?? ""), ...bars);
		},
	);
	setChildren(byId("causes"), ...rows);
}

function showStuck() {
	const { stuck, blocked, requests } = report.summary;
	const lines = [
		...stuck.map(
			(open) => `${open.name}, open for ${duration(open.age_ns)}: ${open.summary ?? ""}`,
		),
		...blocked.map((thread) => {
			const where = joined([thread.on, thread.function], " in ");
			return `${thread.thread} (${thread.tid}), blocked for ${duration(thread.duration_ns)} on ${where}`;
		}),
	];
	const isExplained = INCIDENTS.some((each) => each.end_ns === null && each.cause !== "unknown");
	byId("stuck-card").hidden = !lines.length || isExplained || (requests > 0 && !stuck.length);
	setChildren(byId("stuck"), ...lines.map((line) => element("li", "", line)));
}

/** Where a latency lies on the histogram's logarithmic axis. @param {number} nanos */
function latencyX(nanos) {
	const buckets = report.summary.latency.histogram;
	const low = Math.log(Math.max(buckets[0].from_ns, 1) / 1.3);
	const high = Math.log(buckets[buckets.length - 1].to_ns * 1.3);
	const room = byId("histogram").clientWidth - 2 * HISTOGRAM.margin;
	return HISTOGRAM.margin + (room * (Math.log(Math.max(nanos, 1)) - low)) / (high - low);
}

/** @param {CanvasRenderingContext2D} context @param {number} width */
function drawLatencyAxis(context, width) {
	const multiples = latencyX(100) - latencyX(10) > 190 ? [1, 2, 5] : [1];
	let free = 0;
	context.fillStyle = THEME.faint;
	context.fillRect(0, HISTOGRAM.bottom, width, 1);
	for (let power = 1; power < 1e15; power *= 10) {
		for (const nanos of multiples.map((multiple) => multiple * power)) {
			const x = latencyX(nanos);
			if (x - 24 < free || x + 24 > width) continue;
			context.fillRect(x, HISTOGRAM.bottom, 1, 4);
			context.fillText(duration(nanos).replace(/\.0+/, ""), x, HISTOGRAM.bottom + 13);
			free = x + 24;
		}
	}
}

function drawHistogram() {
	const { histogram, p50_ns, p99_ns } = latency;
	const { context, width } = freshCanvas("histogram", HISTOGRAM.height);
	if (!histogram.length || !width) return;
	const most = Math.max(...histogram.map((bucket) => bucket.requests));
	context.textAlign = "center";
	context.fillStyle = "#7d8da3";
	for (const { from_ns, to_ns, requests } of histogram) {
		/* Logarithmic too: the few slow requests are the ones that matter. */
		const height = ((HISTOGRAM.bottom - HISTOGRAM.top) * Math.log1p(requests)) / Math.log1p(most);
		const x = latencyX(from_ns);
		context.fillRect(
			x,
			HISTOGRAM.bottom - height,
			Math.max(latencyX(to_ns) - x - 0.7, 1.5),
			height,
		);
	}
	drawLatencyAxis(context, width);
	context.fillStyle = THEME.ink;
	/* Each label leans away from the other's line, on a row of its own. */
	for (const [row, nanos] of [p99_ns, p50_ns].filter(Boolean).entries()) {
		const label = `${row ? "p50" : "p99"} ${duration(nanos)}`;
		const [x, room] = [latencyX(nanos), context.measureText(label).width + 4];
		context.fillRect(x, 2 + 15 * row, 1, HISTOGRAM.bottom - 2 - 15 * row);
		context.fillText(
			label,
			x + ((row ? x < room : x + room < width) ? 1 : -1) * (room / 2 + 2),
			8 + 15 * row,
		);
	}
}

/** @param {MouseEvent} event */
function bucketAt({ offsetX }) {
	const distance = (/** @type {Bucket} */ bucket) =>
		Math.abs(latencyX(Math.sqrt(bucket.from_ns * bucket.to_ns)) - offsetX);
	return (
		[...latency.histogram].sort((a, b) => distance(a) - distance(b))[0] ??
		report.summary.latency.histogram[0]
	);
}

/** @param {Stretch | undefined} range */
export function showOverview(range) {
	const slices = report.slices.filter((_, i) => {
		const start = report.first_slice_ns + i * report.slice_ns;
		return meets(range, start, start + report.slice_ns);
	});
	latency = range ? latencyIn(slices) : report.summary.latency;
	setChildren(byId("slow-heading"), range ? "In this range" : "Slowest 1%");
	showVerdict(range);
	showCauses(range ? causesIn(slices, range) : report.summary.causes);
	drawHistogram();
}

/** @param {(nanos: number) => void} openNearest Opens the listed request closest to a latency. */
export function startOverview(openNearest) {
	const histogram = byId("histogram");
	showFacts();
	showStuck();
	byId("overview").hidden = !report.summary.latency.histogram.length;
	onWidth(histogram, drawHistogram);
	addTip(histogram, (event) => {
		const { requests, from_ns, to_ns } = bucketAt(event);
		return [
			counted(requests, "request"),
			`${duration(from_ns)} to ${duration(to_ns)}`,
			"Click to open the nearest.",
		];
	});
	histogram.addEventListener("click", (event) => {
		const { from_ns, to_ns } = bucketAt(event);
		openNearest((from_ns + to_ns) / 2);
	});
}
