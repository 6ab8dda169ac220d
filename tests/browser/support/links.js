// Links that several spec files use.

export const SHORT_LINK = "data=file&steps=60&device=cpu";
/** A run that does not finish within a test's timeout. */
export const LONG_LINK = "data=file&steps=10000000&device=cpu";
export const HOLD_OUT_LINK = `${SHORT_LINK}&hold.cell_type=B&hold.condition=stim&from.condition=ctrl`;
export const DPCA_LINK = "data=memory&lambda=1e-5&components=6";

/** Parses a link, or the fragment of a URL. */
export const parseLink = (link) => new URLSearchParams(link.replace(/^[^#]*#/, ""));

/** Returns the link that fits dPCA with the settings of a reference result. */
export function createReferenceLink({ axes, components, regularisation: lambda, noise_covariance: noise }) {
  const axisSettings = axes.map((axis) => `axis=${axis}`).join("&");
  return `data=file&method=dpca&${axisSettings}&components=${components}&lambda=${lambda}&noise=${noise}&smooth=0`;
}
