<!-- The net changes of one task, of one child or of a tree: their sums, a filter and the files. -->
<script setup lang="ts">
import { FileCheck } from '@lucide/vue'
import { computed, ref } from 'vue'
import EmptyState from '../controls/EmptyState.vue'
import LoadFailure from '../controls/LoadFailure.vue'
import LoadingLines from '../controls/LoadingLines.vue'
import LineCounts from '../diffs/LineCounts.vue'
import { t } from '../locales'
import { report } from '../shell/alerts'
import ChangedFiles from './ChangedFiles.vue'
import { useChanges, type Scope } from './changes'

const props = defineProps<{ parentId: number; scope: Scope; first?: string }>()
const changes = useChanges(props.parentId, props.scope)

const filter = ref('')
const files = computed(
  () => changes.files?.filter(({ path }) => path.toLowerCase().includes(filter.value.trim().toLowerCase())) ?? [],
)
const sum = (count: 'linesAdded' | 'linesDeleted'): number =>
  files.value.reduce((total, file) => total + file[count], 0)
</script>

<template>
  <div v-if="changes.error" class="column"><LoadFailure :reason="changes.error" @retry="changes.load()" /></div>
  <div v-else-if="!changes.files" class="column"><LoadingLines /></div>
  <p v-if="changes.incomplete" class="bar incomplete">{{ t('review.incomplete') }}</p>
  <p v-if="changes.notRecorded" class="bar incomplete">{{ t('review.notRecorded', { n: changes.notRecorded }) }}</p>
  <template v-if="changes.files?.length">
    <div class="bar line">
      <span class="meta fixed">{{
        files.length < changes.total
          ? t('review.some', { shown: files.length, n: changes.total })
          : t('count.files', { n: changes.total })
      }}</span>
      <LineCounts :added="sum('linesAdded')" :deleted="sum('linesDeleted')" />
      <input
        v-model="filter"
        type="search"
        class="input"
        :aria-label="t('review.filter')"
        :placeholder="t('review.filter')"
      />
    </div>
    <ChangedFiles :files :first @cut="changes.loadWhole($event).catch(report)" />
  </template>
  <EmptyState v-else-if="changes.files" :icon="FileCheck" :title="t('review.none')" :text="t('review.noneHint')" />
</template>

<style scoped>
.bar {
  padding: 6px 16px;
  border-bottom: 1px solid var(--line);
}
.incomplete {
  background: var(--ask-soft);
  color: var(--ask);
}
.input {
  max-width: 240px;
  min-height: 28px;
  margin-left: auto;
  padding-block: 2px;
}
</style>
