// Rates in words, each in its event's unit.

const PLAIN = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat(undefined, { notation: 'compact', maximumSignificantDigits: 3 });
const SIZES = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

/** @param {number} rate @param {string} unit as the daemon names it: "cores", "bytes a second" */
export function rateText(rate, unit) {
	if (unit.startsWith('bytes')) {
		const power = Math.min(Math.floor(Math.log2(Math.max(rate, 1)) / 10), SIZES.length - 1);

		return unit.replace('bytes', `${PLAIN.format(rate / 1024 ** power)} ${SIZES[power]}`);
	}

	const figure = rate > 0 && rate < 0.001 ? `<${PLAIN.format(0.001)}` : COMPACT.format(rate < 1 ? Number(rate.toFixed(3)) : rate);

	return `${figure} ${figure === '1' ? unit.replace(/^(core|thread|event)s/, '$1') : unit}`;
}

/** The greatest round figure that is not above it. @param {number} rate @param {string} unit */
export function roundRate(rate, unit) {
	const base = unit.startsWith('bytes') && rate >= 1 ? 1024 ** Math.floor(Math.log2(rate) / 10) : 1;
	const power = base * 10 ** Math.floor(Math.log10(rate / base));

	return power * ([5, 2].find(digit => digit * power <= rate) ?? 1);
}

/** @param {number[]} rates */
export const sum = rates => rates.reduce((a, b) => a + b, 0);
