package community

// A unit judges by some edges of some of its members.
const membersPerUnit, edgesPerMember = 16, 32

// voteCounter counts one unit's votes for each cluster, in a hash table that is at most half full.
type voteCounter[I int32 | int64] struct {
	votes [membersPerUnit * edgesPerMember]I
	slots [slots]struct {
		cluster I
		// stamp tells the present unit's entries from the entries of earlier units.
		stamp, count int32
	}
	stamp int32
}

const slotBits = 10

const slots = 1 << slotBits

// choose returns the cluster that a unit should join, which may be its own.
func (c *clustering[I]) choose(b *voteCounter[I], members []I) I {
	// All labels are read before any is counted, so that their cache misses overlap.
	n := 0
	for i := 0; i < len(members); i += len(members)/membersPerUnit + 1 {
		sources := c.sources[c.offsets[members[i]]:c.offsets[members[i]+1]]
		for k, step := 0, len(sources)/edgesPerMember+1; k < len(sources); k += step {
			b.votes[n] = c.labels[sources[k]]
			n++
		}
	}

	// A unit's edges within itself would always win, so a unit that is alone does not vote for its own cluster.
	own := c.labels[members[0]]
	isAlone := int(c.sizes[own]) == len(members)
	best := own
	most := int32(n / leastSupport)
	b.stamp++
	for _, cluster := range b.votes[:n] {
		if cluster == own && isAlone {
			continue
		}
		// A tie goes to the larger cluster, on which neighbours then agree.
		count := b.add(cluster)
		wins := count > most || count == most && c.sizes[cluster] > c.sizes[best]
		if wins && (cluster == own || c.admits(cluster, len(members))) {
			best, most = cluster, count
		}
	}
	return best
}

// leastSupport keeps a whole community from following a few stray edges: a cluster needs one vote in so many.
const leastSupport = 32

// add returns the cluster's votes so far.
func (b *voteCounter[I]) add(cluster I) int32 {
	const golden = 0x9e3779b1
	for i := uint32(cluster) * golden >> (32 - slotBits); ; i = (i + 1) % slots {
		slot := &b.slots[i]
		if slot.stamp != b.stamp {
			slot.cluster = cluster
			slot.stamp = b.stamp
			slot.count = 0
		}
		if slot.cluster == cluster {
			slot.count++
			return slot.count
		}
	}
}
