<!-- What a call would do if it were allowed: a diff, the files of a branch, or its exact arguments. -->
<script setup lang="ts">
import { computed, shallowRef } from 'vue'
import ChangeLabels from '../diffs/ChangeLabels.vue'
import { DiffLines } from '../diffs/lazy'
import { isCut } from '../diffs/lines'
import { t } from '../locales'
import { fetchBranchPaths, type Paths } from '../review/changes'
import type { Approval, ApprovalDetails } from '../server/wire'
import { report } from '../shell/alerts'
import PathList from '../steering/PathList.vue'
import { spellOut } from '../text/invisible'
import FieldList from '../transcript/FieldList.vue'
import { asCount, fieldsOf, textsOf } from '../transcript/json'

const props = defineProps<{ sessionId: number; approval: Approval; details?: ApprovalDetails }>()
const fields = fieldsOf(props.approval.arguments)

const change = computed(() => props.details?.change)
const hidesCharacters = textsOf(Object.values(fields)).some((text) => spellOut(text) !== text)

const applied = shallowRef<Paths>()
const taskId = props.approval.toolName === 'apply_changes' && asCount(fields.task_id)
if (taskId) fetchBranchPaths(props.sessionId, taskId).then((paths) => (applied.value = paths), report)
</script>

<template>
  <div v-if="change" class="field">
    <p class="line wrap">
      <span>{{ t(change.type === 'CREATED' ? 'prompts.creates' : 'prompts.overwrites') }}</span>
      <code class="plain">{{ spellOut(change.path) }}</code>
      <ChangeLabels :change brief />
    </p>
    <DiffLines class="card preview" :change />
  </div>
  <p v-else-if="details?.previewError" class="bad plain" :title="details.previewError">{{ t('prompts.noPreview') }}</p>
  <FieldList v-if="!change || isCut(change)" :json="approval.arguments" exact />
  <PathList
    v-if="applied"
    :heading="t('steer.files', { n: applied.total })"
    :files="applied.paths.map((path) => ({ path }))"
    :left-out="applied.total - applied.paths.length"
  />
  <p v-if="hidesCharacters" class="bad">{{ t('prompts.invisible') }}</p>
</template>

<style scoped>
.preview {
  max-height: 32vh;
}
</style>
