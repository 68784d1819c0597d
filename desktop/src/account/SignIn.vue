<!-- Asks for a token, and says where to get one. -->
<script setup lang="ts">
import { ref } from 'vue'
import { t } from '../locales'
import SettingsMenu from '../shell/SettingsMenu.vue'
import { refusal, signIn } from './account'

const pasted = ref('')
const busy = ref(false)

async function submit(): Promise<void> {
  busy.value = true
  await signIn(pasted.value)
  busy.value = false
}
</script>

<template>
  <main class="sign-in">
    <div class="corner"><SettingsMenu /></div>
    <form class="card stack" @submit.prevent="submit">
      <img src="/favicon.svg" alt="" width="36" height="36" />
      <h1>{{ t('signIn.title') }}</h1>
      <p class="muted">{{ t('signIn.about') }}</p>
      <label class="field">
        <span class="label">{{ t('signIn.token') }}</span>
        <input v-model="pasted" class="input" type="password" autocomplete="current-password" required autofocus />
      </label>
      <p v-if="refusal" class="bad plain" role="alert">{{ refusal }}</p>
      <button type="submit" class="button primary" :disabled="busy">{{ t('signIn.submit') }}</button>
      <div class="field meta">
        <p>{{ t('signIn.ownServer') }} <code class="fixed">midcourse open</code></p>
        <p>{{ t('signIn.othersServer') }} <code class="fixed">midcourse user add NAME</code></p>
      </div>
    </form>
  </main>
</template>

<style scoped>
.sign-in {
  display: grid;
  place-items: center;
  min-height: 100%;
  padding: 16px;
  background: var(--panel);
}
.corner {
  position: absolute;
  top: 8px;
  right: 8px;
}
form {
  width: 100%;
  max-width: 380px;
  padding: 28px;
  border-radius: 14px;
}
h1 {
  margin-bottom: -6px;
  font-size: 19px;
  letter-spacing: -0.015em;
}
.button {
  min-height: 34px;
}
</style>
