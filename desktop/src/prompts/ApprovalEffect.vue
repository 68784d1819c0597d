<!-- What a call would do if it were allowed: a diff, the diffs of a branch, or its exact arguments. -->
<script setup lang="ts">
import { computed, defineAsyncComponent } from 'vue'
import ChangeLabels from '../diffs/ChangeLabels.vue'
import { DiffLines } from '../diffs/lazy'
import { isCut } from '../diffs/lines'
import { t } from '../locales'
import type { Approval, ApprovalDetails } from '../server/wire'
import { spellOut } from '../text/invisible'
import FieldList from '../transcript/FieldList.vue'
import { asCount, fieldsOf, textsOf } from '../transcript/json'

const BranchChanges = defineAsyncComponent(() => import('../review/BranchChanges.vue'))

const props = defineProps<{ sessionId: number; approval: Approval; details?: ApprovalDetails }>()
const fields = fieldsOf(props.approval.arguments)

const change = computed(() => props.details?.change)
const hidesCharacters = textsOf(Object.values(fields)).some((text) => spellOut(text) !== text)

const taskId = props.approval.toolName === 'apply_changes' && asCount(fields.task_id)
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
  <div v-if="taskId" class="branch card"><BranchChanges :parent-id="sessionId" :task-id /></div>
  <p v-if="hidesCharacters" class="bad">{{ t('prompts.invisible') }}</p>
</template>

<style scoped>
.preview {
  max-height: 32vh;
}
/* A fixed height, so that the buttons below do not move when the list has loaded. */
.branch {
  display: flex;
  flex-direction: column;
  overflow: hidden;
  height: min(32vh, 300px);
}
</style>
