// Plain values, such as JSON holds.

/** Whether two values hold the same, in whatever order their keys came. */
export function isSame(one, other) {
  if (!(one instanceof Object && other instanceof Object)) return Object.is(one, other);
  const keys = Object.keys(one);
  return (
    Array.isArray(one) === Array.isArray(other) &&
    keys.length === Object.keys(other).length &&
    keys.every((key) => Object.hasOwn(other, key) && isSame(one[key], other[key]))
  );
}
