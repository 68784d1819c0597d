<!-- The changes that a message made, each a button that opens its diff. -->
<script setup lang="ts">
import { FileDiff } from '@lucide/vue'
import { computed } from 'vue'
import { t } from '../locales'
import type { Message } from '../server/wire'
import { useExpanded, useSurroundings } from '../transcript/surroundings'
import ChangeLabels from './ChangeLabels.vue'

const FIRST_SHOWN = 8

const props = defineProps<{ message: Message }>()
const { openDiff } = useSurroundings()
const all = useExpanded(() => `files-${props.message.id}`)
const shown = computed(() => props.message.fileChanges.slice(0, all.value ? undefined : FIRST_SHOWN))
const left = computed(() => props.message.fileChanges.length - shown.value.length)
</script>

<template>
  <div v-if="shown.length" class="files line wrap">
    <button
      v-for="(change, index) in shown"
      :key="index"
      type="button"
      class="button small"
      :title="t('diff.open')"
      @click="openDiff(`${message.id}.${index}`, change)"
    >
      <FileDiff class="muted" />
      <span class="clip">{{ change.path }}</span>
      <ChangeLabels :change brief />
    </button>
    <button v-if="left" type="button" class="button quiet small" aria-expanded="false" @click="all = true">
      {{ t('count.more', { n: left }) }}
    </button>
  </div>
</template>
