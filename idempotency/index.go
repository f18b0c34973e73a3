package idempotency

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// maxBlockLength bounds how many keys a change to an index has to move.
const maxBlockLength = 256

// An indexKey orders entries by rank, and then by ID.
type indexKey struct {
	rank int64
	id   string
}

func (k indexKey) compare(other indexKey) int {
	return cmp.Or(cmp.Compare(k.rank, other.rank), strings.Compare(k.id, other.id))
}

// An index is a sorted set of keys. It is cut into short blocks, because every
// change to one long slice would move half of it. The zero value is empty.
type index struct {
	blocks [][]indexKey // none is empty
}

// search returns the block and the place in it where key is, or belongs. The
// index must not be empty.
func (x *index) search(key indexKey) (block, place int, found bool) {
	// A key that is beyond all others belongs in the last block.
	block, _ = slices.BinarySearchFunc(x.blocks[:len(x.blocks)-1], key, func(keys []indexKey, key indexKey) int {
		return keys[len(keys)-1].compare(key)
	})
	place, found = slices.BinarySearchFunc(x.blocks[block], key, indexKey.compare)
	return block, place, found
}

// add adds a key that is not in the index.
func (x *index) add(key indexKey) {
	if len(x.blocks) == 0 {
		x.blocks = [][]indexKey{{key}}
		return
	}
	block, place, _ := x.search(key)
	keys := slices.Insert(x.blocks[block], place, key)
	x.blocks[block] = keys
	if len(keys) > maxBlockLength {
		half := len(keys) / 2
		x.blocks = slices.Replace(x.blocks, block, block+1, slices.Clone(keys[:half]), slices.Clone(keys[half:]))
	}
}

// remove removes key if it is in the index.
func (x *index) remove(key indexKey) {
	if len(x.blocks) == 0 {
		return
	}
	block, place, found := x.search(key)
	if !found {
		return
	}
	keys := slices.Delete(x.blocks[block], place, place+1)
	switch {
	case len(keys) == 0:
		x.blocks = slices.Delete(x.blocks, block, block+1)
	case len(keys) < cap(keys)/4:
		// A few old keys must not keep a whole block's memory.
		x.blocks[block] = slices.Clone(keys)
	default:
		x.blocks[block] = keys
	}
}

func (x *index) first() (key indexKey, ok bool) {
	if len(x.blocks) == 0 {
		return indexKey{}, false
	}
	return x.blocks[0][0], true
}

// after yields, in order, the keys that are greater than key.
func (x *index) after(key indexKey) iter.Seq[indexKey] {
	return func(yield func(indexKey) bool) {
		if len(x.blocks) == 0 {
			return
		}
		block, place, found := x.search(key)
		if found {
			place++
		}
		for _, keys := range x.blocks[block:] {
			for _, key := range keys[place:] {
				if !yield(key) {
					return
				}
			}
			place = 0
		}
	}
}
