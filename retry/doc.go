// Package retry decides when to try a call again. It knows nothing of any
// protocol: the caller reduces each response to an [Answer].
//
// [Do] retries one function on the schedule of a [Policy]. A [Loop] does the
// same step by step, and joins the call to state that many calls share:
//
//   - a [Pacer] spaces retries to the rate that a throttling server admits;
//   - a [Budget] stops retries from multiplying the load during an outage;
//   - a [Limit] caps the attempts in flight.
//
// While nothing is failing, a call that succeeds takes no lock but the Limit's.
// It allocates nothing, unless it is the first in its lane.
package retry
