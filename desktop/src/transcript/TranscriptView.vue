<!-- A conversation, live. The chat, a side task, a child and the audit all show it with this. -->
<script setup lang="ts">
import { ArrowDown } from '@lucide/vue'
import { useEventListener } from '@vueuse/core'
import { computed, provide, ref, useTemplateRef } from 'vue'
import LoadFailure from '../controls/LoadFailure.vue'
import LoadingLines from '../controls/LoadingLines.vue'
import { t } from '../locales'
import { outbox } from '../sessions/drafts'
import { report } from '../shell/alerts'
import { useKeptSelection } from '../text/selection'
import type { Feed, Place } from './feed'
import { useFollowing } from './following'
import LiveRows from './LiveRows.vue'
import { rowsOf } from './rows'
import StoredRows from './StoredRows.vue'
import { EXPANDED, SURROUNDINGS, TRANSCRIPT, type Surroundings } from './surroundings'

const props = defineProps<{ feed: Feed; surroundings: Surroundings }>()
const { reading } = props.feed
provide(SURROUNDINGS, props.surroundings)
provide(EXPANDED, reading.expanded)

const transcript = computed(() => props.feed.transcript)
provide(TRANSCRIPT, transcript)
const messages = computed(() => transcript.value.messages)
const hasOlder = computed(() => transcript.value.olderBefore !== undefined)
const loading = computed(() => !transcript.value.synced || transcript.value.gap?.at === 0)
const rows = computed(() => rowsOf(messages.value, !hasOlder.value))
const startMargin = computed(() => (hasOlder.value ? 48 : 8))

const scroller = useTemplateRef('scroller')
const content = useTemplateRef('content')
const { following, jumpToEnd } = useFollowing(scroller, content)
useKeptSelection(content, transcript)
following.value = !reading.place

function keep(place: Place): void {
  reading.place = following.value ? undefined : place
}

const loadingOlder = ref(false)
async function loadOlder(): Promise<void> {
  if (loadingOlder.value) return
  loadingOlder.value = true
  await props.feed.loadOlder().catch(report)
  loadingOlder.value = false
}
useEventListener(scroller, 'scroll', () => {
  if (hasOlder.value && !following.value && (scroller.value?.scrollTop ?? 0) < startMargin.value) void loadOlder()
})

defineExpose({ jumpToEnd })
</script>

<template>
  <div class="transcript">
    <div ref="scroller" class="scroller" tabindex="0" role="region" :aria-label="t('transcript.label')">
      <div ref="content" class="content">
        <div class="top" :style="{ height: `${startMargin}px` }">
          <button v-if="hasOlder" type="button" class="button quiet small" @click="loadOlder">
            {{ t(loadingOlder ? 'action.loading' : 'transcript.older') }}
          </button>
        </div>
        <div v-if="loading" class="column"><LoadingLines v-if="!transcript.gap?.error" /></div>
        <slot v-else-if="rows.length === 0 && transcript.phase === 'IDLE' && outbox.length === 0" name="empty" />
        <template v-else-if="scroller">
          <StoredRows :rows :following :scroller :start-margin :place="reading.place" @leave="keep" />
          <LiveRows :transcript />
        </template>
        <div v-if="transcript.gap?.error" class="column">
          <LoadFailure :reason="transcript.gap.error" @retry="feed.fillGap()" />
        </div>
      </div>
    </div>
    <button v-if="!following" type="button" class="button jump" @click="jumpToEnd">
      <ArrowDown />{{ t('transcript.latest') }}
    </button>
  </div>
</template>

<style scoped>
.transcript {
  position: relative;
  flex: 1;
  min-height: 0;
}
.scroller {
  position: absolute;
  inset: 0;
  overflow: hidden auto;
  overflow-anchor: none;
  outline-offset: -2px;
  scrollbar-gutter: stable both-edges;
  contain: strict;
}
.top {
  display: grid;
  place-items: center;
}
.jump {
  position: absolute;
  bottom: 12px;
  left: 50%;
  border-radius: 15px;
  box-shadow: var(--shadow);
  translate: -50%;
  /* Unfolding a row stops the following until the row is measured, even if all still fits. */
  animation: unseen 0.1s step-end;
}
@keyframes unseen {
  from {
    visibility: hidden;
  }
}
</style>
