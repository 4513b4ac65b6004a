/* Decode from a cache in which each token's heads lie together.
 *
 * Head by head, a block is read as 64 streams of short runs: more than hardware prefetchers follow,
 * and in few of the cache's sets. So the band's heads take turns at each part of the block, first
 * through QK and then through PV. The bits stay the same. */
#ifndef AK_OPS_ATTENTION_WEAVE_H
#define AK_OPS_ATTENTION_WEAVE_H

#include "ops/attention/stream.h"

/* Attends `block` for a band of a woven plan, and starts to prefetch what comes `after`. False,
 * with nothing done, unless the block is whole and every panel visits all of it. */
bool ak_weave_block(const ak_band *band, ak_range block, ak_block after, ak_stream *k,
                    ak_stream *v);

#endif
