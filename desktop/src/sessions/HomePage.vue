<!-- The first page: a new session, or the demo. -->
<script setup lang="ts">
import { computed } from 'vue'
import { t } from '../locales'
import PageHeader from '../shell/PageHeader.vue'
import DemoCard from './DemoCard.vue'
import { models } from './models'
import NewSessionForm from './NewSessionForm.vue'

const onlyScripted = computed(() => models.value.length > 0 && models.value.every(({ scripted }) => scripted))
</script>

<template>
  <main class="page">
    <PageHeader :title="t('sessions.new')" />
    <div class="scroller">
      <div class="home column stack">
        <header>
          <h2>{{ t('home.heading') }}</h2>
          <p class="muted">{{ t('home.about') }}</p>
        </header>
        <DemoCard />
        <NewSessionForm />
        <p v-if="onlyScripted" class="no-model meta">{{ t('home.noModel') }}</p>
      </div>
    </div>
  </main>
</template>

<style scoped>
.scroller {
  overflow-y: auto;
}
.home {
  max-width: 720px;
  padding-block: clamp(20px, 9vh, 110px) 32px;
  gap: 22px;
}
header h2 {
  font-size: 24px;
  letter-spacing: -0.02em;
}
header p {
  margin-top: 2px;
  font-size: 14px;
}
.no-model {
  padding-top: 14px;
  border-top: 1px solid var(--line);
}
</style>
