<!-- Asks whether a tool call may run. -->
<script setup lang="ts">
import { ShieldAlert } from '@lucide/vue'
import { computed, ref } from 'vue'
import { t } from '../locales'
import type { Approval, Decision } from '../server/wire'
import FieldList from '../transcript/FieldList.vue'
import { useAnswering } from './answering'

const props = defineProps<{ sessionId: number; approval: Approval }>()
const { busy, send } = useAnswering<Decision>(`/sessions/${props.sessionId}/approvals`)

const reason = ref('')
const remember = ref(false)

/** What can be remembered: a simple command's prefix, or any tool but the shell. */
const scope = computed(
  () => props.approval.prefix ?? (props.approval.toolName === 'shell' ? '' : props.approval.toolName),
)

const approve = (): Promise<void> =>
  send({ requestId: props.approval.requestId, approved: true, remember: remember.value })

const deny = (): Promise<void> =>
  send({ requestId: props.approval.requestId, approved: false, reason: reason.value.trim() || undefined })
</script>

<template>
  <form class="stack" :aria-label="t('prompts.approval', { tool: approval.toolName })" @submit.prevent="deny">
    <header>
      <h3 class="line"><ShieldAlert />{{ t('prompts.approval', { tool: approval.toolName }) }}</h3>
      <p class="muted plain">{{ approval.reason }}</p>
    </header>
    <FieldList :class="{ whole: approval.toolName === 'shell' }" :json="approval.arguments" />
    <p v-if="approval.askedInTerminal" class="muted">{{ t('prompts.inTerminal') }}</p>
    <fieldset v-else class="stack answer" :disabled="busy">
      <label v-if="scope" class="line">
        <input v-model="remember" type="checkbox" />
        <span class="plain">{{
          t(approval.prefix ? 'prompts.rememberPrefix' : 'prompts.rememberTool', { scope })
        }}</span>
      </label>
      <div class="line">
        <input
          v-model="reason"
          class="input grow"
          :aria-label="t('prompts.reason')"
          :placeholder="t('prompts.reason')"
        />
        <button type="submit" class="button">{{ t('prompts.deny') }}</button>
        <button type="button" class="button primary" @click="approve">{{ t('prompts.approve') }}</button>
      </div>
    </fieldset>
  </form>
</template>

<style scoped>
/* No part of a command may be out of sight when it is allowed. */
.whole :deep(pre.bounded) {
  max-height: none;
}
</style>
