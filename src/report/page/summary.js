// The lines around the graph: what was recorded, what is missing from it, and the legend.
'use strict';

/** @param {Recording} recording @param {string} noun what a sample is */
function recordingText({ title, unit, weight, samples, start_ms, duration_ns, cores_each }, noun) {
	const when = new Date(start_ms).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });

	return [
		title,
		samples && countText(samples, noun),
		(unit !== 'samples' || !samples) && `${weightText(weight, unit)} in total`,
		cores_each && coresText(weight * cores_each),
		duration_ns && `recorded for ${weightText(duration_ns, 'nanoseconds')}`,
		start_ms && !title && when,
	].filter(Boolean).join(' · ');
}

/** @param {Comparison} comparison */
function totalLines({ total, is_absolute }) {
	const remark = is_absolute ? 'Shares are of the old total.' : 'Colours compare shares, not totals.';

	return total ? [element('div', '', element('b', '', `Total: ${total}.`), ` ${remark}`)] : [];
}

/** @param {Profile} profile */
function showSummary(profile) {
	const { recordings, comparison, swapped, latencies } = profile;
	const sides = comparison ?
		[{ label: 'Before: ', ...recordings[1] }, { label: 'After: ', ...recordings[0] }] :
		[{ label: '', ...recordings[0] }];
	const notices = new Set([...comparison?.notices ?? [], ...sides.flatMap(side => side.notices.map(notice =>
		sides.every(other => other.notices.includes(notice)) ? notice : side.label + notice))]);
	const unseen = comparison ? profile.unseenShare() : 0;

	document.title = `${recordings[0].event} ${comparison ? 'compared' : 'flame graph'} · bpfprof`;
	byId('summary').replaceChildren(
		...sides.map(side => element('div', '', side.label + recordingText(side, latencies ? 'call' : 'sample'))),
		...comparison ? totalLines(comparison) : []);
	byId('notices').replaceChildren(...[...notices].map(notice => element('li', '', notice)));
	byId('unseen').textContent = unseen ? `${percentText(unseen)} is in stacks seen only ${swapped ? 'after' : 'before'}` : '';
}

/** @param {Palette} palette */
function showLegend(palette) {
	byId('legend').replaceChildren(...palette.legend().map(([colour, meaning]) => {
		const swatch = element('i', '');

		swatch.style.background = colour;
		return element('li', '', swatch, meaning);
	}));
}
