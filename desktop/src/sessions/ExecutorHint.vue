<!-- How to connect the executor that a LOCAL session's tools run on. -->
<script setup lang="ts">
import { KeyRound } from '@lucide/vue'
import { computed, ref } from 'vue'
import { t } from '../locales'
import { post } from '../server/rest'
import type { IssuedToken } from '../server/wire'
import { report } from '../shell/alerts'
import CodeBlock from '../text/CodeBlock.vue'

const token = ref('')
const command = computed(
  () => `${token.value && `MIDCOURSE_TOKEN=${token.value} `}midcourse local --server ${location.origin}`,
)

/** Someone who signed in by the link has never seen a token. */
async function addToken(): Promise<void> {
  token.value = (await post<IssuedToken>('/tokens', { label: 'midcourse local' })).token
}
</script>

<template>
  <div class="field">
    <p class="meta">{{ t('local.hint') }}</p>
    <CodeBlock :code="command" bounded />
    <p v-if="!token">
      <button type="button" class="button small" @click="addToken().catch(report)">
        <KeyRound />{{ t('local.addToken') }}
      </button>
    </p>
  </div>
</template>
