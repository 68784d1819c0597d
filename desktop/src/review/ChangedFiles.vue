<!-- Files and the lines of those that are unfolded, as one list that draws only what is in sight. -->
<script setup lang="ts">
import { VList } from 'virtua/vue'
import { computed, reactive, useTemplateRef, watch, watchEffect } from 'vue'
import FoldButton from '../controls/FoldButton.vue'
import ChangeLabels from '../diffs/ChangeLabels.vue'
import DiffLine from '../diffs/DiffLine.vue'
import { isCut, linesOf, type Line } from '../diffs/lines'
import { t } from '../locales'
import type { NetChange } from '../server/wire'
import { spellOut } from '../text/invisible'

/** More files than this begin folded, as a list to choose from. */
const MAX_UNFOLDED = 20

type Item = { key: string; change: NetChange; line?: Line }

const props = defineProps<{ files: NetChange[]; first?: string }>()
const emit = defineEmits<{ cut: [change: NetChange] }>()

const chosen = reactive(new Map<string, boolean>())
const isOpen = (path: string): boolean =>
  chosen.get(path) ?? (path === props.first || props.files.length <= MAX_UNFOLDED)

const items = computed(() =>
  props.files.flatMap((change): Item[] => {
    const lines = isOpen(change.path) ? linesOf(change) : []
    return [
      { key: change.path, change },
      ...lines.map((line, index) => ({ key: `${change.path}\0${index}`, change, line })),
    ]
  }),
)

watchEffect(() => {
  for (const change of props.files) if (isOpen(change.path) && isCut(change)) emit('cut', change)
})

const list = useTemplateRef('list')
const firstPlace = (): number => items.value.findIndex(({ key }) => key === props.first)
watch(
  [list, () => props.first, () => firstPlace() >= 0],
  () => firstPlace() > 0 && list.value?.scrollToIndex(firstPlace()),
  {
    flush: 'post',
  },
)
</script>

<template>
  <VList
    ref="list"
    v-slot="{ item }"
    class="changed-files"
    :data="items"
    tabindex="0"
    role="group"
    :aria-label="t('review.files')"
  >
    <DiffLine v-if="item.line" :key="item.key" :line="item.line" :path="item.change.path" />
    <div v-else :key="item.change.path" class="file">
      <FoldButton class="wrap" :model-value="isOpen(item.key)" @update:model-value="chosen.set(item.key, $event)">
        <code class="path plain">{{
          spellOut(item.change.renamedFrom ? `${item.change.renamedFrom} → ${item.key}` : item.key)
        }}</code>
        <ChangeLabels :change="item.change" />
      </FoldButton>
    </div>
  </VList>
</template>

<style scoped>
.changed-files {
  flex: 1;
  min-height: 0;
}
.file {
  padding: 2px 8px;
  border-bottom: 1px solid var(--line);
  background: var(--panel);
}
.path {
  flex: 1 1 160px;
}
</style>
