<!-- Asks whether a tool call may run, and shows its whole effect. -->
<script setup lang="ts">
import { ShieldAlert } from '@lucide/vue'
import { computed, ref, shallowRef } from 'vue'
import LoadFailure from '../controls/LoadFailure.vue'
import { t } from '../locales'
import { failedWith, get, reasonOf } from '../server/rest'
import type { Approval, ApprovalDetails, Decision } from '../server/wire'
import { spellOut } from '../text/invisible'
import { useAnswering } from './answering'
import ApprovalEffect from './ApprovalEffect.vue'
import { usePromptDraft } from './drafts'

const props = defineProps<{ sessionId: number; approval: Approval; layout: string }>()
const { requestId, toolName, prefix, askedInTerminal } = props.approval
const path = `/sessions/${props.sessionId}/approvals`

const details = shallowRef<ApprovalDetails>()
const error = ref('')
const draft = usePromptDraft(requestId, { reason: '', remember: false })
const { busy, ready, send } = useAnswering<Decision>(path, () => `${props.layout} ${!details.value}`)

async function load(): Promise<void> {
  error.value = ''
  try {
    details.value = await get(`${path}/${encodeURIComponent(requestId)}/details`)
  } catch (failure) {
    // It has been answered meanwhile, and is about to go.
    if (!failedWith(failure, 404)) error.value = reasonOf(failure)
  }
}
if (!askedInTerminal) void load()

/** What can be remembered: a simple command's prefix, or any tool but the shell. */
const scope = prefix ?? (toolName === 'shell' ? '' : toolName)
const mayAllow = computed(() => !details.value?.needsAdmin)

const approve = (): Promise<void> => send({ requestId, approved: true, remember: draft.remember })

const deny = (): Promise<void> => send({ requestId, approved: false, reason: draft.reason.trim() || undefined })
</script>

<template>
  <form class="stack" :aria-label="t('prompts.approval', { tool: toolName })" @submit.prevent="deny">
    <header>
      <h3 class="line"><ShieldAlert />{{ t('prompts.approval', { tool: toolName }) }}</h3>
      <p v-if="details?.reason" class="muted">{{ t(`asks.${details.reason}`) }}</p>
    </header>
    <ApprovalEffect :session-id :approval :details />
    <LoadFailure v-if="error" :reason="error" @retry="load" />
    <p v-if="askedInTerminal" class="muted">{{ t('prompts.inTerminal') }}</p>
    <fieldset v-else class="stack answer" :disabled="busy">
      <p v-if="!mayAllow" class="bad">{{ t('prompts.needsAdmin') }}</p>
      <label v-else-if="scope" class="line">
        <input v-model="draft.remember" type="checkbox" />
        <span class="plain">{{
          t(prefix ? 'prompts.rememberPrefix' : 'prompts.rememberTool', { scope: spellOut(scope) })
        }}</span>
      </label>
      <div class="line">
        <input
          v-model="draft.reason"
          class="input grow"
          :aria-label="t('prompts.reason')"
          :placeholder="t('prompts.reason')"
        />
        <button type="submit" class="button" :disabled="!ready">{{ t('prompts.deny') }}</button>
        <button v-if="mayAllow" type="button" class="button primary" :disabled="!ready || !details" @click="approve">
          {{ t('prompts.approve') }}
        </button>
      </div>
    </fieldset>
  </form>
</template>
