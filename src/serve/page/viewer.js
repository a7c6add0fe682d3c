// The report of the chosen spans: the page that `-o flame.html` writes, in a frame. It is fetched
// first, because a frame cannot send a token.
import { ask, coverage, spanArgument } from './daemon.js';
import { coverageText } from './spans.js';

export class Viewer {
	/** @param {(graph: string) => void} onState gets the flame graph's state when the user changes it */
	constructor(onState) {
		this.box = document.getElementById('viewer');
		this.onState = onState;
		this.request = new AbortController();
	}

	/** Replaces the report. @param {string} message */
	say(message) {
		const frame = this.box.querySelector('iframe');

		this.request.abort();
		if (frame)
			URL.revokeObjectURL(frame.src.split('#')[0]);
		frame?.remove();
		this.box.ariaBusy = 'false';
		document.getElementById('covers').textContent = '';
		document.getElementById('message').textContent = message;
	}

	/** A later call aborts this one. @param {import('./address.js').Choice} choice */
	async show({ span, base, graph }) {
		this.request.abort();
		this.box.ariaBusy = 'true';

		const { signal } = this.request = new AbortController();
		const response = await ask('report', { span: spanArgument(span), ...base && { base: spanArgument(base) } }, signal);
		const page = await response.blob();
		const frame = document.createElement('iframe');
		const covered = (/** @type {string} */ header) => coverageText(coverage(response, header));

		signal.throwIfAborted();
		this.say('');
		document.getElementById('covers').textContent = base
			? `Before: ${covered('Bpfprof-Base-Covers')}. After: ${covered('Bpfprof-Covers')}.`
			: covered('Bpfprof-Covers');
		frame.title = 'Flame graph';
		frame.src = `${URL.createObjectURL(page)}#${graph}`;
		frame.onload = () => frame.contentWindow.addEventListener('statewritten',
			() => this.onState(frame.contentWindow.location.hash.slice(1)));
		this.box.append(frame);
	}
}

/** @param {import('./spans.js').Span} span */
export async function download(span) {
	const response = await ask('report', { span: spanArgument(span), format: 'pprof' });
	const link = document.createElement('a');

	link.href = URL.createObjectURL(await response.blob());
	link.download = `${new Date(span[0]).toISOString().replace(/[-:]|\.\d+/g, '')}.pb.gz`;
	link.click();
	URL.revokeObjectURL(link.href);
}
