// Starts the application.

import '@fontsource-variable/inter/wght.css'
import '@fontsource/jetbrains-mono/latin-400.css'
import './shell/theme.css'
import './controls/controls.css'

import { createApp } from 'vue'
import App from './App.vue'

createApp(App).mount('#app')
