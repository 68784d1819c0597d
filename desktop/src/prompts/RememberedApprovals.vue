<!-- The approvals that a session remembers, each of which can be forgotten. -->
<script setup lang="ts">
import { ref, shallowRef } from 'vue'
import LoadFailure from '../controls/LoadFailure.vue'
import LoadingLines from '../controls/LoadingLines.vue'
import ModalDialog from '../controls/ModalDialog.vue'
import { t } from '../locales'
import { get, reasonOf, request } from '../server/rest'
import type { RememberedApproval } from '../server/wire'
import { spellOut } from '../text/invisible'

const props = defineProps<{ sessionId: number }>()
const emit = defineEmits<{ close: [] }>()

const path = `/sessions/${props.sessionId}/approvals/remembered`
const rules = shallowRef<RememberedApproval[]>()
const error = ref('')

async function load(forgotten?: RememberedApproval): Promise<void> {
  try {
    if (forgotten) await request('DELETE', `${path}/${forgotten.id}`)
    rules.value = await get(path)
    error.value = ''
  } catch (failure) {
    error.value = reasonOf(failure)
  }
}
void load()

const nameOf = ({ prefix, toolName }: RememberedApproval): string => spellOut(prefix ? `${prefix} …` : toolName)
</script>

<template>
  <ModalDialog :title="t('remembered.title')" @close="emit('close')">
    <LoadFailure v-if="error" :reason="error" @retry="load()" />
    <LoadingLines v-else-if="!rules" />
    <p v-else class="muted">{{ t(rules.length ? 'remembered.about' : 'remembered.none') }}</p>
    <ul v-if="rules?.length" class="list stack">
      <li v-for="rule in rules" :key="rule.id" class="line">
        <code class="grow plain">{{ nameOf(rule) }}</code>
        <span v-if="rule.unsandboxed" class="chip ask">{{ t('remembered.unsandboxed') }}</span>
        <span v-else-if="rule.network" class="chip ask">{{ t('remembered.network') }}</span>
        <button
          type="button"
          class="button small"
          :aria-label="`${t('remembered.forget')} ${nameOf(rule)}`"
          @click="load(rule)"
        >
          {{ t('remembered.forget') }}
        </button>
      </li>
    </ul>
    <div class="line end">
      <button type="button" class="button" @click="emit('close')">{{ t('action.done') }}</button>
    </div>
  </ModalDialog>
</template>
