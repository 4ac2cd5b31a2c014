/* The data that page.c embeds. Times are in nanoseconds. */

interface Cause {
	activity: string;
	place: string | null;
	typical: number;
	slowest: number;
}

interface Bucket {
	from_ns: number;
	to_ns: number;
	requests: number;
}

interface Participation {
	window_start_ns: number;
	group_by: string;
	group: string;
	participation: number;
	time_share: number;
}

interface Incident {
	start_ns: number;
	end_ns: number | null;
	requests: number;
	stuck: number;
	worst_ns: number;
	cause: string;
	headline: string;
	trace_id: string | null;
	count: number;
	period_ns: number | null;
}

/** The requests that began in one slice of time. `activity` is the slowest one's. */
type Slice = [
	max: number,
	activity: number,
	totals: number[],
	octaves: [power: number, requests: number][],
];

interface Summary {
	host: string | null;
	start_ns: number;
	incidents: Incident[];
	description: string | null;
	elapsed_ns: number;
	requests: number;
	latency: { p50_ns: number; p99_ns: number; max_ns: number; histogram: Bucket[] };
	causes: Cause[];
	stuck: { name: string; age_ns: number; summary: string | null }[];
	blocked: {
		tid: number;
		thread: string;
		on: string;
		function: string | null;
		duration_ns: number;
	}[];
	window_ns: number;
	participation: Participation[];
	counters: Record<string, number>;
	coverage: number;
}

interface Listed {
	trace_id: string;
	name: string;
	start_ns: number;
	duration_ns: number;
	cause: string | null;
	summary: string | null;
	title: string | null;
	reason: string | null;
	attributes: string;
	culprit: {
		process: string | null;
		thread: string | null;
		function: string | null;
		object: string | null;
	};
	critical_ns: Record<string, number>;
	complete: boolean;
	unfinished: boolean;
}

interface RunReport {
	summary: Summary;
	activities: { name: string; colour: string }[];
	requests: Listed[];
	kept: number;
	/** Of all kept requests; null if that is too large. */
	folded: string | null;
	slices: Slice[];
	first_slice_ns: number;
	slice_ns: number;
	utc_offset_ns: number;
	zone: string;
}

/** An index into `Detail.strings`, where 0 is the empty string. */
type Word = number;

interface Track {
	process: string;
	name: string;
	tid: number;
	states: [start: number, length: number, kind: number, activity: number, detail: Word][];
	calls: [start: number, length: number, row: number, name: Word, own: number, attributes: Word][];
	callsLeftOut: number;
}

type Step = [
	start: number,
	length: number,
	track: number,
	activity: number,
	call: Word,
	sampled: Word,
	object: Word,
	stack: Word,
	behind: number,
];

type Edge = [
	kind: number,
	from: number,
	left: number,
	to: number,
	arrived: number,
	key: Word,
	onPath: number,
];

/** One request. Times count from its start. */
interface Detail {
	extent: number;
	folded: string;
	strings: string[];
	tracks: Track[];
	steps: Step[];
	edges: Edge[];
	marks: [time: number, track: number, name: Word][];
}

/* What the script makes of it. */

/** A colour, and the hatching that tells it apart without colour. */
interface Fill {
	colour: string;
	hatch: number;
}

interface Box {
	start: number;
	end: number;
	label: string;
	fill: Fill;
	/** The part of its row's height that it takes. */
	thickness: number;
	/** A heading, then details. */
	describe: () => string[];
}

interface Row {
	top: number;
	height: number;
	/** Set on a track's first row. */
	track?: Track;
	heading?: string;
	shaded: boolean;
	boxes: Box[];
}

interface Arrow {
	kind: number;
	from: Row;
	to: Row;
	left: number;
	arrived: number;
	strong: boolean;
}

interface Scene {
	rows: Row[];
	arrows: Arrow[];
	/** The critical path in order, as `Detail.steps` is. */
	path: { box: Box; row: Row }[];
	height: number;
	extent: number;
}

/** What the address holds. */
interface Choices {
	tab: string;
	request: string;
	range: Stretch | undefined;
	filter: string;
	/** A column, after "-" for the largest first. */
	sort: string;
}

/** A stretch of time. */
interface Stretch {
	start: number;
	end: number;
}
