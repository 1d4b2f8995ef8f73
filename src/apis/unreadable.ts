/** The body of a call cannot be read. The message holds nothing of the body. */
export class UnreadableCall extends Error {
  override readonly name = 'UnreadableCall';
}

/** A provider may take it, but it is past one of our bounds, or can be read in two ways. */
export class UncheckableCall extends UnreadableCall {}

/** Some providers would read on, and others not. */
export const namedPastEnd = (field: string): UncheckableCall =>
  new UncheckableCall(`The body has a "${field}" after its end.`);
