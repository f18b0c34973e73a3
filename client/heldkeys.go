package client

import (
	"crypto/sha256"
	"slices"

	"github.com/mcpretry/mcpretry/classify"
)

// maxTwins bounds the equal calls whose keys are held in one slot.
const maxTwins = 64

// heldKeys keeps the keys of calls that are not over, for the call that repeats
// or continues them. Equal calls made at once are separate intents, so a slot
// holds a key for each.
type heldKeys = recent[keySlot, []heldKey]

// A keySlot identifies a call, and either its run or the request state that it
// waits with.
type keySlot struct {
	server, digest string
	run            string
	state          [sha256.Size]byte
}

type heldKey struct {
	key, argument string
	inDoubt       bool
}

// adopt continues an earlier call in slot, if there is one: under its key, and
// with its doubt. A caller's own key continues only the call that had it.
func (c *call) adopt(slot keySlot) {
	t, o := &c.tool, &c.outcome
	if t.adopted {
		return
	}
	c.engine.held.update(slot, func(held *[]heldKey) bool {
		i := slices.IndexFunc(*held, func(h heldKey) bool { return t.callerKey == "" || t.callerKey == h.key })
		if i >= 0 {
			h := (*held)[i]
			t.adopted, t.keyedAs, o.Key, o.Unknown = true, h.argument, h.key, h.inDoubt
			*held = append(slices.Delete(*held, i, i+1), h) // the next twin takes the next key
		}
		return len(*held) > 0
	})
}

// settle keeps the call's key in slot, or drops it.
func (c *call) settle(slot keySlot, keep bool) {
	o := &c.outcome
	c.engine.held.update(slot, func(held *[]heldKey) bool {
		inDoubt := o.Unknown
		if i := slices.IndexFunc(*held, func(h heldKey) bool { return h.key == o.Key }); i >= 0 {
			// A twin under the same key may have added doubt meanwhile.
			inDoubt = inDoubt || (*held)[i].inDoubt && o.Class != classify.Success
			*held = slices.Delete(*held, i, i+1)
		}
		if keep || inDoubt {
			*held = append(*held, heldKey{o.Key, c.tool.keyedAs, inDoubt})
			*held = (*held)[max(0, len(*held)-maxTwins):]
		}
		return len(*held) > 0
	})
}

// unresolved reports whether the call ended without a final answer.
func (c *call) unresolved() bool {
	o := &c.outcome
	return o.Unknown || o.Class == classify.RetrySameCall || o.GaveUp != nil
}
