<!-- All that a task's branch holds: the work of each of its child's tasks. -->
<script setup lang="ts">
import { shallowRef } from 'vue'
import LoadFailure from '../controls/LoadFailure.vue'
import { get, reasonOf } from '../server/rest'
import type { Execution } from '../server/wire'
import type { Scope } from './changes'
import NetChanges from './NetChanges.vue'

const props = defineProps<{ parentId: number; taskId: number }>()
const scope = shallowRef<Scope>()
const error = shallowRef('')

async function load(): Promise<void> {
  try {
    const executions = await get<Execution[]>(`/sessions/${props.parentId}/executions`)
    const childSessionId = executions.find(({ id }) => id === props.taskId)?.childSessionId
    scope.value = childSessionId ? { childSessionId } : { taskId: props.taskId }
  } catch (failure) {
    error.value = reasonOf(failure)
  }
}
void load()
</script>

<template>
  <NetChanges v-if="scope" :parent-id :scope />
  <LoadFailure v-else-if="error" :reason="error" @retry="load" />
</template>
