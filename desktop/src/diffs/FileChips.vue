<!-- The files that a message changed, each a button that opens its diff. -->
<script setup lang="ts">
import { FileDiff } from '@lucide/vue'
import { computed } from 'vue'
import { t } from '../locales'
import type { Message } from '../server/wire'
import { changedFiles } from '../transcript/rows'
import { useSurroundings } from '../transcript/surroundings'
import LineCounts from './LineCounts.vue'

const props = defineProps<{ message: Message }>()
const files = computed(() => changedFiles(props.message.fileChanges))
const { openDiff } = useSurroundings()
</script>

<template>
  <div v-if="files.length" class="files line wrap">
    <button
      v-for="file in files"
      :key="file.path"
      type="button"
      class="button small"
      :title="t('diff.open')"
      @click="openDiff(message.id, file)"
    >
      <FileDiff class="muted" />
      <span class="clip">{{ file.path }}</span>
      <LineCounts :added="file.added" :deleted="file.deleted" />
    </button>
  </div>
</template>

<style scoped>
.files {
  padding-block: 4px;
  gap: 6px;
}
.files .button {
  max-width: 100%;
  border-color: var(--line);
}
</style>
