// Package temporal is the recipe that docs/temporal.md quotes: a paid tool call as an
// activity of a Temporal workflow. Copy it rather than import it.
//
// Temporal runs an activity again whenever a worker dies, and stores all that the
// activity takes and returns. So the activity takes only a business ID, under which a
// journal that the workers share keeps the call from running twice.
package temporal
